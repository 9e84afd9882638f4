"""Rows a second from files to batches: argali beside tf.data on the same files, and argali's peak memory.

Run it with a Python that has TensorFlow. A case is a file writer and tf.data's ways to read that file, in CASES here,
and the entry of the same name in pipeline.go.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import tensorflow as tf

HERE = Path(__file__).resolve().parent
Cell = Callable[[random.Random], str]


def one_of(words: str) -> Cell:
    choices = words.split()
    return lambda rng: rng.choice(choices)


def whole(low: int, high: int) -> Cell:
    return lambda rng: str(rng.randint(low, high))


# A table like a census: each column's default in TensorFlow, which gives its type, and a maker of its cells.
COLUMNS: dict[str, tuple[float | int | str, Cell]] = {
    "age": (0.0, whole(17, 90)),
    "work": ("", one_of("Private Self-emp-not-inc Local-gov State-gov Federal-gov")),
    "weight": (0.0, whole(10_000, 1_500_000)),
    "education": ("", one_of("HS-grad Some-college Bachelors Masters Assoc-voc Doctorate")),
    "years": (0.0, whole(1, 16)),
    "status": ("", one_of("Married-civ-spouse Never-married Divorced Widowed")),
    "occupation": ("", one_of('Prof-specialty Craft-repair Exec-managerial Adm-clerical Other-service "Sales,retail"')),
    "relationship": ("", one_of("Husband Not-in-family Own-child Unmarried Wife")),
    "score": (0.0, lambda rng: "" if rng.random() < 0.05 else f"{rng.gauss(0, 1):.6f}"),
    "gain": (0.0, lambda rng: f"{rng.expovariate(0.001):.2f}"),
    "hours": (0.0, whole(1, 99)),
    "country": ("", one_of("United-States Mexico Philippines Germany Canada")),
    "label": (0, whole(0, 1)),
}


@cache
def write_csv(folder: Path, megabytes: float) -> Path:
    rng = random.Random(0)
    rows = [",".join(cell(rng) for _, cell in COLUMNS.values()) + "\n" for _ in range(20_000)]
    path = folder / f"{megabytes:g}.csv"
    with path.open("w") as file:
        size = file.write(",".join(COLUMNS) + "\n")
        while size < megabytes * 1e6:
            size += file.write("".join(rng.choices(rows, k=1000)))
    return path


def batched(rows: tf.data.Dataset, batch: int, shuffle: int) -> tf.data.Dataset:
    return (rows.shuffle(shuffle) if shuffle else rows).batch(batch)


def csv_peers(path: Path, batch: int, shuffle: int) -> dict[str, tf.data.Dataset]:
    defaults = [default for default, _ in COLUMNS.values()]
    lines = batched(tf.data.TextLineDataset(str(path)).skip(1), batch, shuffle)
    return {
        "decode_csv": lines.map(lambda text: tuple(tf.io.decode_csv(text, defaults)), num_parallel_calls=tf.data.AUTOTUNE),
        "CsvDataset": batched(tf.data.experimental.CsvDataset(str(path), defaults, header=True), batch, shuffle),
        "make_csv_dataset": tf.data.experimental.make_csv_dataset(
            str(path), batch, column_defaults=defaults, num_epochs=1, shuffle=shuffle > 0, shuffle_buffer_size=max(shuffle, 1)
        ),
    }


Row = dict[str, list[float] | list[int] | list[str]]
LISTS = {
    "embedding": tf.io.FixedLenFeature([128], tf.float32),
    "tokens": tf.io.FixedLenFeature([64], tf.int64),
    "label": tf.io.FixedLenFeature([], tf.int64),
}
TABLE = {
    name: tf.io.FixedLenFeature([], {float: tf.float32, int: tf.int64, str: tf.string}[type(default)], default)
    for name, (default, _) in COLUMNS.items()
}


def serialized(row: Row) -> bytes:
    example = tf.train.Example()
    for name, values in row.items():
        feature = example.features.feature[name]
        if isinstance(values[0], str):
            feature.bytes_list.value.extend(str(value).encode() for value in values)
        else:
            (feature.float_list if isinstance(values[0], float) else feature.int64_list).value.extend(values)
    return example.SerializeToString()


def table_row(rng: random.Random) -> Row:
    return {name: [type(default)(text)] for name, (default, cell) in COLUMNS.items() if (text := cell(rng))}


def lists_row(rng: random.Random) -> Row:
    return {"embedding": [rng.gauss(0, 1) for _ in range(128)], "tokens": rng.choices(range(30_000), k=64), "label": [rng.randint(0, 1)]}


def write_records(row: Callable[[random.Random], Row], folder: Path, megabytes: float) -> Path:
    rng = random.Random(0)
    records = [serialized(row(rng)) for _ in range(5000)]
    path = folder / f"{row.__name__}.tfrecord"
    with tf.io.TFRecordWriter(str(path)) as writer:
        for record in rng.choices(records, k=int(megabytes * 1e6 / statistics.mean(map(len, records))) + 1):
            writer.write(record)
    return path


def record_peers(features: dict[str, tf.io.FixedLenFeature], path: Path, batch: int, shuffle: int) -> dict[str, tf.data.Dataset]:
    records = batched(tf.data.TFRecordDataset(str(path)), batch, shuffle)
    return {"parse_example": records.map(lambda some: tf.io.parse_example(some, features), num_parallel_calls=tf.data.AUTOTUNE)}


def write_jpegs(folder: Path, megabytes: float) -> Path:
    """Photos of 375 by 500 pixels, with detail at several scales."""
    tf.random.set_seed(0)
    photos = []
    for _ in range(16):
        pixels = sum(tf.image.resize(tf.random.uniform((n, n, 3), -40, 40), (375, 500), "bicubic") for n in (4, 16, 64, 256))
        photos.append(tf.io.encode_jpeg(tf.saturate_cast(pixels + 128, tf.uint8), quality=90).numpy())
    for i in range(int(megabytes * 1e6 / len(photos[0])) + 2):
        path = folder / "photos" / f"class{i % 2}" / f"{i}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(photos[i % len(photos)])
    return folder / "photos"


def jpeg_peers(path: Path, batch: int, shuffle: int) -> dict[str, tf.data.Dataset]:
    images = tf.keras.utils.image_dataset_from_directory(path, batch_size=batch, image_size=(224, 224), shuffle=shuffle > 0, verbose=False)
    return {"image_dataset_from_directory": images}


@dataclass(frozen=True)
class Case:
    write: Callable[[Path, float], Path]
    peers: Callable[[Path, int, int], dict[str, tf.data.Dataset]]
    # Whether --at-least applies, or the rate is only reported.
    judged: bool = True


CASES = {
    "csv": Case(write_csv, csv_peers),
    "csv-inferred": Case(write_csv, csv_peers),
    "tfrecord": Case(partial(write_records, table_row), partial(record_peers, TABLE)),
    "tfrecord-lists": Case(partial(write_records, lists_row), partial(record_peers, LISTS)),
    "jpeg": Case(write_jpegs, jpeg_peers, judged=False),
}


def run_argali(program: Path, case: str, path: Path, batch: int, shuffle: int) -> dict[str, float]:
    return json.loads(subprocess.run([program, case, path, str(batch), str(shuffle)], stdout=subprocess.PIPE, check=True).stdout)


def peer_rate(batches: tf.data.Dataset, rows: int) -> float:
    """Counts the rows inside TensorFlow, so that no time goes to a Python loop."""

    def add(count: tf.Tensor, batch: object) -> tf.Tensor:
        return count + tf.shape(tf.nest.flatten(batch)[0])[0]

    batches.take(1).reduce(0, add)
    start = time.perf_counter()
    counted = int(batches.prefetch(tf.data.AUTOTUNE).reduce(0, add))
    seconds = time.perf_counter() - start
    if counted != rows:
        sys.exit(f"tf.data read {counted} rows, and argali {rows}")
    return rows / seconds


def compare(program: Path, name: str, path: Path, batch: int, shuffle: int, rounds: int) -> float:
    """Prints the median rates of alternating rounds, and returns argali's over that of the fastest peer."""
    peers = CASES[name].peers(path, batch, shuffle)
    rates: dict[str, list[float]] = {reader: [] for reader in ["argali", *peers]}
    for _ in range(rounds):
        result = run_argali(program, name, path, batch, shuffle)
        rates["argali"].append(result["rows"] / result["seconds"])
        for reader, batches in peers.items():
            rates[reader].append(peer_rate(batches, int(result["rows"])))
    medians = {reader: statistics.median(values) for reader, values in rates.items()}
    ratio = medians["argali"] / max(medians[reader] for reader in peers)
    listed = ", ".join(f"{reader} {rate:,.0f}" for reader, rate in medians.items())
    print(f"{name}, shuffle {shuffle}: rows a second: {listed}; ratio {ratio:.2f}; argali opens the file in {result['open_seconds']:.2f} s")
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=f"any of {', '.join(CASES)}")
    parser.add_argument("--megabytes", type=float, default=50, help="the size of the timed file")
    parser.add_argument("--memory", type=float, nargs="*", default=[100, 1000], help="the sizes in MB of the CSV files for peak memory")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--shuffle", type=int, nargs="+", default=[0, 10_000], help="buffer sizes; 0 is no shuffle")
    parser.add_argument("--rounds", type=int, default=1, help="alternating rounds; the median is printed")
    parser.add_argument("--at-least", type=float, default=0, help="fail below this ratio to the fastest peer")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"there is no case {min(unknown)}")

    too_slow = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        program = folder / "pipeline"
        subprocess.run(["go", "build", "-o", program, HERE / "pipeline.go"], cwd=HERE.parent.parent, check=True)
        for name in args.cases:
            path = CASES[name].write(folder, args.megabytes)
            for shuffle in args.shuffle:
                ratio = compare(program, name, path, args.batch, shuffle, args.rounds)
                too_slow |= CASES[name].judged and ratio < args.at_least
        for megabytes in args.memory:
            result = run_argali(program, "csv-inferred", write_csv(folder, megabytes), args.batch, max(args.shuffle))
            print(f"peak memory on a {megabytes:g} MB CSV, shuffle {max(args.shuffle)}: {result['peak_mb']:.0f} MB")
    return int(too_slow)


if __name__ == "__main__":
    sys.exit(main())

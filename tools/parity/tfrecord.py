"""Checks that argali reads TensorFlow's TFRecord files and that TensorFlow reads argali's.

Run it with a Python that has TensorFlow. With --fixtures it also rewrites the files that the Go tests read.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

ROOT = Path(__file__).resolve().parents[2]
COMPRESSIONS = {"": "", ".gz": "GZIP", ".zz": "ZLIB"}


def example(
    number: int, score: float, name: str, grid: list[float], tokens: list[int], words: list[str], blob: bytes
) -> tf.train.Example:
    message = tf.train.Example()
    feature = message.features.feature
    for key, integers in {"id": [number], "tokens": tokens}.items():
        feature[key].int64_list.CopyFrom(tf.train.Int64List(value=integers))
    for key, floats in {"score": [score], "grid": grid}.items():
        feature[key].float_list.value.extend(floats)
    for key, strings in {"name": [name.encode()], "words": [word.encode() for word in words], "blob": [blob]}.items():
        feature[key].bytes_list.CopyFrom(tf.train.BytesList(value=strings))
    return message


FIXTURE = [
    example(-(2**63), 0.5, "cafe\u0301", [1, 2, 3, 4], [1, 300, -1], ["a", ""], b"\x00\xff"),
    example(2**63 - 1, -1.25, "", [5, 6, 7, 8], [], ["b", "c"], b"\x80\x01"),
]


def drawn(rng: np.random.Generator, blob_size: int) -> tf.train.Example:
    tokens = (rng.integers(-(2**62), 2**62, rng.integers(40)) >> rng.integers(63)).tolist()
    words = ["é" * n for n in rng.integers(0, 100, rng.integers(4))]
    return example(int(rng.integers(1000)), rng.normal(), "name", rng.normal(size=4).tolist(), tokens, words, rng.bytes(blob_size))


def write(path: Path, examples: list[tf.train.Example]) -> None:
    with tf.io.TFRecordWriter(str(path), COMPRESSIONS.get(path.suffix, "")) as writer:
        for message in examples:
            writer.write(message.SerializeToString(deterministic=True))


def check(path: Path, examples: list[tf.train.Example]) -> None:
    records = [record.numpy() for record in tf.data.TFRecordDataset(str(path), COMPRESSIONS.get(path.suffix, ""))]
    features = {"id": tf.io.FixedLenFeature([], tf.int64), "grid": tf.io.FixedLenFeature([2, 2], tf.float32)}
    features |= {"tokens": tf.io.RaggedFeature(tf.int64), "words": tf.io.RaggedFeature(tf.string)}
    # TensorFlow's ops have a parser of their own, beside protobuf's.
    got, want = (tf.io.parse_example(some, features) for some in (records, [message.SerializeToString() for message in examples]))
    if list(map(tf.train.Example.FromString, records)) != examples or any(
        got[key].numpy().tolist() != want[key].numpy().tolist() if key in ("id", "grid") else got[key].to_list() != want[key].to_list()
        for key in features
    ):
        sys.exit(f"{path.name} differs from what TensorFlow wrote")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixtures", action="store_true")
    if parser.parse_args().fixtures:
        for suffix in COMPRESSIONS:
            write(ROOT / f"data/testdata/tensorflow.tfrecord{suffix}", FIXTURE)
    rng = np.random.default_rng(0)
    examples = FIXTURE + [drawn(rng, size) for size in [*range(300), 1_000_000]]
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "tfrecord"
        subprocess.run(["go", "build", "-o", program, Path(__file__).with_suffix(".go")], cwd=ROOT, check=True)
        for suffix in COMPRESSIONS:
            theirs, ours = Path(scratch) / f"theirs.tfrecord{suffix}", Path(scratch) / f"ours.tfrecord{suffix.removesuffix('.zz')}"
            write(theirs, examples)
            subprocess.run([program, theirs, ours], check=True)
            check(ours, examples)
            print(f"{theirs.name} to {ours.name}: {len(examples)} records are the same")


if __name__ == "__main__":
    main()

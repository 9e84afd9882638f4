"""One single-threaded worker beside two, and what the cost model of docs/distributed.md predicts for two.

It needs an idle machine with two cores, Open MPI, and the workloads of compare.py. The times are those between the
lines that end the epochs, by this script's clock.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

from compare import HERE, WORK, python

WIDE = {
    "model": {"layers": [*[{"Dense": {"units": 1024, "activation": "relu"}}] * 2, {"Dense": {"units": 10, "activation": "softmax"}}]},
    "compile": {"optimizer": "adam", "loss": "sparse_categorical_crossentropy", "metrics": ["accuracy"]},
}
# The first has much work for each weight, and the second little.
RUNS = {
    "cnn": {"model": {"from": str(WORK / "cnn.keras")}, "data": {"train": {"npz": str(WORK / "cnn.npz")}}},
    "wide": {**WIDE, "data": {"train": {"npz": str(WORK / "mlp.npz")}}},
}
BATCH, STEPS, EPOCHS = 128, 16, 8
BUCKET = 4 << 20
TRANSPORTS = {"memory": "self,vader", "tcp": "self,tcp"}


def mpirun(transport: str) -> list[str]:
    settings = {"pml": "ob1", "btl": TRANSPORTS[transport], "btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo"}
    words = ["mpirun", "-np", "2", "--bind-to", "none", *(word for pair in settings.items() for word in ("--mca", *pair))]
    return words + ["--allow-run-as-root"] * (os.geteuid() == 0)


def output(*words: object) -> str:
    return subprocess.run(list(map(str, words)), cwd=HERE.resolve().parent.parent, stdout=subprocess.PIPE, text=True, check=True).stdout


def run_file(folder: Path, name: str, batch: int, strategy: str) -> Path:
    fit = {"epochs": EPOCHS, "steps_per_epoch": STEPS, "batch_size": batch}
    run = {**RUNS[name], "fit": fit, "distribute": {"strategy": strategy, "threads": 1}, "output": str(folder / "out")}
    (path := folder / "run.yaml").write_text(json.dumps(run))
    return path


def step_seconds(argali: Path, name: str, batch: int = BATCH, transport: str = "") -> float:
    with tempfile.TemporaryDirectory() as scratch:
        path = run_file(Path(scratch), name, batch, "multi_worker" if transport else "one_device")
        command = [*(mpirun(transport) if transport else []), str(argali), "train", str(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
            lines = [(time.perf_counter(), line) for line in process.stdout or ()]
    if process.returncode:
        sys.exit("".join(line for _, line in lines))
    ends = [when for when, line in lines if line.startswith("Epoch ")]
    return statistics.median(b - a for a, b in pairwise(ends)) / STEPS


def side_by_side(measure: Callable[[], float]) -> float:
    """Two processes on one machine share its caches and memory even if they exchange nothing."""
    with ThreadPoolExecutor(2) as pool:
        return max(pool.map(lambda _: measure(), range(2)))


def weight_bytes(argali: Path, name: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        summary = output(argali, "summary", run_file(Path(scratch), name, BATCH, "one_device"))
    return 4 * int(re.findall(r"^Trainable params: ([\d,]+)", summary, re.MULTILINE)[0].replace(",", ""))


def measure_round(argali: Path, name: str) -> dict[str, float]:
    return {
        "one": step_seconds(argali, name),
        "half": side_by_side(lambda: step_seconds(argali, name, BATCH // 2)),
        **{transport: step_seconds(argali, name, transport=transport) for transport in TRANSPORTS},
    }


def report(argali: Path, allreduce: Path, rounds: int) -> float:
    """Prints the tables, and returns the speed-up of the cnn workload."""
    links = {}
    print("| Transport | Latency | Bandwidth |\n|---|---|---|")
    for transport in TRANSPORTS:
        latency, bucket = map(float, output(*mpirun(transport), allreduce, 48, BUCKET).split())
        links[transport] = latency, BUCKET / (bucket - latency)
        print(f"| {transport} | {latency * 1e6:.0f} µs | {links[transport][1] / 1e9:.2f} GB/s |", flush=True)

    speedups = {}
    print("\n| Model | Bytes a step | Transport | One worker | Half the batch | Two, predicted | Two, measured | Speed-up |\n" + "|---" * 8 + "|")
    for name in RUNS:
        size, measured = weight_bytes(argali, name), [measure_round(argali, name) for _ in range(rounds)]
        step = {key: statistics.median(r[key] for r in measured) for key in measured[0]}
        for transport, (latency, bandwidth) in links.items():
            predicted = step["half"] + size / bandwidth + (5 + size // BUCKET) * latency
            speedups[name, transport] = step["one"] / step[transport]
            times = " | ".join(f"{seconds * 1e3:.1f} ms" for seconds in (step["one"], step["half"], predicted, step[transport]))
            print(f"| {name} | {size / 1e6:.2f} MB | {transport} | {times} | {speedups[name, transport]:.2f} |", flush=True)
    return speedups["cnn", "memory"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="alternating rounds; the median is printed")
    parser.add_argument("--at-least", type=float, default=0, help="fail below this speed-up of the cnn workload")
    args = parser.parse_args()
    if not WORK.exists():
        python("jax", "keras_peer.py", "write", WORK)
    with tempfile.TemporaryDirectory() as scratch:
        argali, allreduce = Path(scratch, "argali"), Path(scratch, "allreduce")
        output("go", "build", "-tags", "mpi", "-o", argali, "./cmd/argali")
        output("go", "build", "-o", allreduce, HERE.resolve() / "allreduce.go")
        return int(report(argali, allreduce, args.rounds) < args.at_least)


if __name__ == "__main__":
    sys.exit(main())

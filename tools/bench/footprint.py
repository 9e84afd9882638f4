"""Peak memory in training beside PyTorch's, and what ten times the rows, depth or sequence length costs."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from compare import BATCH, HERE, PEERS, WORK, python, run_file

Layers = list[str | dict[str, object]]
# The small and the large job take turns, so that a busy spell of the machine slows both.
ROUNDS = 7


def measure(*command: str | Path) -> tuple[float, float]:
    """Returns a command's seconds and its peak megabytes."""
    start = time.perf_counter()
    # A child's peak starts at its parent's size, so a small process stands between them.
    with tempfile.NamedTemporaryFile("r") as report:
        subprocess.run([sys.executable, "-S", "-c", PEAK, report.name, *command], capture_output=True, check=True)
        return time.perf_counter() - start, int(report.read()) / 1024


PEAK = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    report.write(str(usage.ru_maxrss))
sys.exit(status != 0)
"""


def memory(argali: str, scratch: Path) -> None:
    print(f"{'peak MB':12} {'pytorch':>8} {'argali':>8} {'share':>8}")
    for name, batch in BATCH.items():
        _, theirs = measure(PEERS / "jax/bin/python", HERE / "torch_peer.py", WORK, name, str(batch))
        _, ours = measure(argali, "train", run_file(scratch, name, epochs=3))
        print(f"{name:12} {theirs:8.0f} {ours:8.0f} {ours / theirs:8.2f}", flush=True)


@dataclass
class Job:
    rows: int
    shape: tuple[int, ...]
    layers: Layers
    multiplications: int  # in a row's forward pass
    arguments: int = 1  # how often the first layer takes the input

    def write(self, scratch: Path) -> Path:
        scratch.mkdir(exist_ok=True)
        rng = np.random.default_rng(0)
        np.savez(scratch / "rows.npz", x=rng.standard_normal((self.rows, *self.shape), "float32"), y=rng.standard_normal((self.rows, 1), "float32"))
        node = {"input": ["x"] * self.arguments, "layers": [*self.layers, {"Dense": {"units": 1}}]}
        run = {
            "model": {"inputs": {"x": {"shape": self.shape}}, "graph": {"y": node}, "outputs": ["y"]},
            "compile": {"optimizer": "adam", "loss": "mse"},
            "data": {"train": {"npz": "rows.npz"}},
            "fit": {"epochs": 4, "batch_size": 32},
            "output": str(scratch / "run"),
        }
        (scratch / "run.yaml").write_text(json.dumps(run))
        return scratch / "run.yaml"


def dense(rows: int, depth: int) -> Job:
    return Job(rows, (128,), [{"Dense": {"units": 128, "activation": "tanh"}}] * depth, depth * 128 * 128)


ATTENTION: Layers = [{"MultiHeadAttention": {"num_heads": 4, "key_dim": 16}}, "GlobalAveragePooling1D"]
GROWING: dict[str, Callable[[int], Job]] = {
    "rows": lambda n: dense(20_000 * n, 4),
    "depth": lambda n: dense(8_000, 10 * n),
    "LSTM steps": lambda n: Job(1024, (100 * n, 32), [{"LSTM": {"units": 64}}], 100 * n * 4 * 64 * (32 + 64)),
    "attention steps": lambda n: Job(256, (100 * n, 64), ATTENTION, 100 * n * 64 * (4 * 64 + 2 * 100 * n), arguments=2),
}


def scaling(argali: str, scratch: Path) -> None:
    print(f"{'ten times the':16} {'arithmetic':>10} {'time':>8} {'least, most':>14} {'seconds':>14} {'peak MB':>14}")
    for name, job in GROWING.items():
        small, large = job(1), job(10)
        files = small.write(scratch / "small"), large.write(scratch / "large")
        rounds = np.array([[measure(argali, "train", file) for file in files] for _ in range(ROUNDS)])
        (seconds, peak), (more_seconds, more_peak) = np.median(rounds, axis=0)
        ratios = rounds[:, 1, 0] / rounds[:, 0, 0]
        work = large.rows * large.multiplications / (small.rows * small.multiplications)
        print(f"{name:16} {work:10.1f} {np.median(ratios):8.1f} {ratios.min():6.1f} {ratios.max():7.1f}", end="")
        print(f" {seconds:6.2f} {more_seconds:7.2f} {peak:6.0f} {more_peak:7.0f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["memory", "scaling"])
    parser.add_argument("--argali", required=True, help="the command under test")
    args = parser.parse_args()
    if args.what == "memory" and not WORK.exists():
        python("jax", "keras_peer.py", "write", WORK)
    with tempfile.TemporaryDirectory() as scratch:
        {"memory": memory, "scaling": scaling}[args.what](os.path.abspath(args.argali), Path(scratch))


if __name__ == "__main__":
    main()

"""The workloads' data, which takes only NumPy to make: rows.py FOLDER writes NAME.npz for each."""

import sys
from pathlib import Path

import numpy as np

INPUTS: dict[str, tuple[tuple[int, ...], str, int]] = {  # one sample's shape, its type, rows
    "tabular": ((30,), "float32", 65536),
    "mlp": ((784,), "float32", 16384),
    "cnn": ((28, 28, 1), "float32", 4096),
    "resnet20": ((32, 32, 3), "float32", 512),
    "lstm": ((80,), "int32", 1024),
    "transformer": ((128,), "int32", 256),
}


def write(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for name, (shape, dtype, rows) in INPUTS.items():
        values = rng.integers(0, 10000, (rows, *shape)) if dtype == "int32" else rng.normal(size=(rows, *shape))
        np.savez(folder / f"{name}.npz", x=values.astype(dtype), y=rng.integers(0, 10, rows))


if __name__ == "__main__":
    write(Path(sys.argv[1]))

"""Checks that Keras opens models built only in Go or YAML, and predicts and trains them to our numbers.

Run it from anywhere, with Go on the path. native.go holds the Go models.
"""

import argparse
import fnmatch
import json
import shlex
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
from keras import layers as L

from check import all_close, close, variables

ROOT = Path(__file__).resolve().parents[2]
RTOL = 1e-4

RUN_FILE = """
model:
  inputs: {left: {shape: [4]}, right: {shape: [4]}}
  shared:
    tower: {layers: [{Dense: {units: 4, activation: tanh}}, {Dense: {units: 4}}]}
  graph:
    a: {input: left, layers: [{Dense: {units: 4}}, tower]}
    b: {input: right, layer: tower}
    near: {input: [a, b], layers: [Subtract, {Dense: {units: 4}}]}
    far: {input: [near, b], layers: [Add, {Dense: {units: 4}}, {Dense: {units: 4}}]}
  outputs: [near, far]
compile: {optimizer: {Adam: {epsilon: 0.001}}, loss: mse, loss_weights: {near: 0.5, far: 1}, metrics: {far: [mae]}}
data: {train: {npz: data.npz}}
fit: {batch_size: 8, shuffle: false}
"""


def record_run_file(argali: list[str], folder: Path) -> None:
    """Leaves in folder what native.go does for each of its models."""

    def run(*words: str) -> None:
        subprocess.run([*argali, *words], cwd=folder, check=True, capture_output=True)

    folder.mkdir()
    rng = np.random.default_rng(0)
    np.savez(folder / "data.npz", **{name: rng.normal(size=(13, 4)).astype("float32") for name in ("left", "right", "near", "far")})
    (folder / "first.yaml").write_text(RUN_FILE + "output: .")
    run("train", "first.yaml")
    run("predict", "model.keras", "data.npz", "--out", "predictions.npz")
    further = {"model": {"from": "model.keras"}, "data": {"train": {"npz": "data.npz"}}, "output": "further"}
    (folder / "further.yaml").write_text(json.dumps({**further, "fit": {"epochs": 2, "batch_size": 8, "shuffle": False}}))
    run("train", "further.yaml")
    (folder / "further/model.keras").rename(folder / "trained.keras")
    (folder / "further/history.json").replace(folder / "history.json")


def race(masked: Callable[[Callable[[], keras.KerasTensor]], keras.KerasTensor], depth: int) -> keras.Model:
    """The model of that name in native.go, as a user of Keras would write it."""
    x = other = keras.Input((5, 4), name="x")
    y = masked(lambda: L.Masking()(L.Dense(4, use_bias=False)(x)))
    for _ in range(depth):
        other = L.Dense(4, use_bias=False)(other)
    return keras.Model(x, L.Concatenate()([L.GlobalAveragePooling1D()(other), L.GlobalAveragePooling1D()(y)]))


# Weights alone fit a model that was written in Python only if both sides put the layers in one order.
TWINS: dict[str, Callable[[], keras.Model]] = {
    "masking": lambda: race(lambda padded: padded(), 2),
    "masking-merged": lambda: race(lambda padded: L.Add()([padded(), padded(), padded()]), 3),
    "masking-concatenated": lambda: race(lambda padded: L.Concatenate()([padded(), padded()]), 5),
}


def compare(folder: Path, argali: list[str]) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Skipping")
        model = keras.saving.load_model(folder / "model.keras")
    data, predictions = np.load(folder / "data.npz"), dict(np.load(folder / "predictions.npz"))
    names = [tensor._keras_history.operation.name for tensor in model.outputs]
    x, y = [data[tensor.name] for tensor in model.inputs], [data[name] for name in names]
    x, y = x if len(x) > 1 else x[0], y if len(y) > 1 else y[0]

    def predict(by: keras.Model) -> dict[str, np.ndarray]:
        return dict(zip(names, keras.tree.flatten(by.predict(x, batch_size=8, verbose=0)), strict=True))

    all_close(predict(model), predictions, RTOL)
    if folder.name in TWINS:
        twin = TWINS[folder.name]()
        twin.load_weights(folder / "model.weights.h5")
        all_close(predict(twin), predictions, RTOL)

    history = model.fit(x, y, batch_size=8, epochs=2, shuffle=False, verbose=0).history
    all_close(json.loads((folder / "history.json").read_text()), history, 5 * RTOL)
    model.save(folder / "by-keras.keras")
    start, ours, theirs = (variables(folder / f"{name}.keras") for name in ("model", "trained", "by-keras"))
    all_close({name: value.size for name, value in ours.items()}, {name: value.size for name, value in theirs.items()}, 0)
    for name, want in theirs.items():
        close(name, ours[name], want, 20 * RTOL, want - start[name] if name.startswith("layers/") else want)

    command = [*argali, "predict", "by-keras.keras", "data.npz", "--batch-size", "8", "--out", "again.npz"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    all_close(dict(np.load(folder / "again.npz")), predict(model), RTOL)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--argali", default="argali", help="the command under test, on the path or by its absolute path")
    parser.add_argument("--only", nargs="+", default=["*"], help="globs over the names of models")
    args = parser.parse_args()
    argali = shlex.split(args.argali)
    warnings.simplefilter("ignore")

    passed = failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["go", "run", "tools/parity/native.go", scratch], cwd=ROOT, check=True)
        record_run_file(argali, Path(scratch) / "run-file")
        for folder in sorted(Path(scratch).iterdir()):
            if not any(fnmatch.fnmatch(folder.name, glob) for glob in args.only):
                continue
            try:
                compare(folder, argali)
                passed += 1
            except Exception as error:  # whatever goes wrong with one model, the others still run
                failed += 1
                print(f"FAIL {folder.name}: {' '.join(str(getattr(error, 'stderr', error)).split())[-500:]}", flush=True)
    print(f"{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())

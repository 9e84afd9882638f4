"""Runs the models of corners.go in ONNX Runtime, and passes weights to Argali and back through safetensors."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import safetensors.numpy

ROOT = Path(__file__).resolve().parents[2]
# What Argali refuses must fail in the exported model too.
REFUSED = {
    "closed": np.array([["a", "other"]], object),
    "embedding": np.array([[0, -1]], "int32"),
    "take": np.array([-1], "int32"),
}
# These have no sums, so even their smallest values must agree.
ELEMENTWISE = {"float32", "functions", "layers"}


def differences(got: np.ndarray, want: np.ndarray, atol: float) -> np.ndarray:
    if want.dtype.kind == "f":
        return ~np.isclose(got, want, rtol=1e-5, atol=atol, equal_nan=True)
    return got != want


def check_model(path: Path) -> Iterator[str]:
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for recorded in sorted(path.parent.glob(f"{path.stem}.*.npz")):
        arrays = {name: a.astype(object) if a.dtype.kind == "U" else a for name, a in np.load(recorded).items()}
        for output, got in zip(session.get_outputs(), session.run(None, {"x": arrays["x"]}), strict=True):
            want, place = arrays[output.name], f"{recorded.stem} {output.name}"
            if (got.dtype, got.shape) != (want.dtype, want.shape):
                yield f"{place}: {got.dtype}{got.shape}, Argali has {want.dtype}{want.shape}"
            elif (wrong := differences(got, want, 1e-30 if path.stem in ELEMENTWISE else 1e-5)).any():
                row = np.argwhere(wrong)[0][0]
                yield f"{place}: {got[wrong][:4]}, Argali has {want[wrong][:4]}, first for {arrays['x'][row].ravel()[:4]}"
    if path.stem in REFUSED:
        try:
            session.run(None, {"x": REFUSED[path.stem]})
        except onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument:
            return
        yield f"{path.stem}: accepts {REFUSED[path.stem]}"


def their_weights() -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    return {
        "first/kernel": np.arange(2**16, dtype="uint16").view("float16").reshape(64, 1024),  # every one that there is
        "first/bias": rng.normal(size=1024).astype(ml_dtypes.bfloat16),
        "last/kernel": rng.normal(size=(1024, 3)),
        "last/bias": rng.normal(size=3).astype("float32"),
    }


def check_weights(folder: Path) -> Iterator[str]:
    theirs, ours = their_weights(), safetensors.numpy.load_file(folder / "ours.safetensors")
    for name in theirs.keys() | ours.keys():
        if ours[name].dtype != "float32" or not np.array_equal(ours[name], theirs[name].astype("float32"), equal_nan=True):
            yield f"safetensors: {name} differs"


def main() -> int:
    onnxruntime.set_default_logger_severity(4)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        safetensors.numpy.save_file(their_weights(), folder / "theirs.safetensors", metadata={"format": "np"})
        subprocess.run(["go", "run", "tools/parity/corners.go", scratch], cwd=ROOT, check=True)
        models, failures = sorted(folder.glob("*.onnx")), list(check_weights(folder))
        for path in models:
            try:
                failures.extend(check_model(path))
            except Exception as error:  # whatever goes wrong in one model, the others still run
                failures.append(f"{path.stem}: {' '.join(str(error).split())[:400]}")
    for failure in failures:
        print("FAIL", failure)
    print(f"{len(models)} models in ONNX Runtime, and safetensors both ways: {len(failures)} failed")
    return 1 if failures or not models else 0


if __name__ == "__main__":
    sys.exit(main())

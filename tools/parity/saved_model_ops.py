"""Runs the SavedModel of every primitive in TensorFlow, with both its loaders, and compares with Argali's own results.

The cases are those of export/internal/tfgraph's tests. An output with no recorded value must fail. Arguments
pick some of the models by name, such as tokens.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

REPOSITORY = Path(__file__).resolve().parents[2]


def difference(got: np.ndarray, want: np.ndarray) -> str:
    got = np.asarray(got, object if want.dtype == object else None)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    same = np.isclose(got, want, 1e-5, 1e-5, equal_nan=True) if want.dtype.kind == "f" else got == want
    return "" if same.all() else f"has {got[~same][:5]} for {want[~same][:5]}"


def problems(folder: Path) -> Iterator[str]:
    values = {path.stem: tf.make_ndarray(TensorProto.FromString(path.read_bytes())) for path in folder.glob("*.tensor")}
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def["serving_default"]
        feeds = {info.name: values[name] for name, info in signature.inputs.items()}
        wanted = {name: info.name for name, info in signature.outputs.items() if name in values}
        for name in set(signature.outputs) - set(wanted):
            try:
                session.run(signature.outputs[name].name, feeds)
                yield f"{name} does not fail"
            except tf.errors.InvalidArgumentError:
                pass
        results = {"session": session.run(wanted, feeds)}
    # tf.saved_model.load would take minutes over the windows' many nodes, and runs the same kernels.
    if len(wanted) == len(signature.outputs) and folder.name != "windows":
        loaded = tf.saved_model.load(str(folder))
        arguments = {name: tf.constant(values[name], info.dtype) for name, info in signature.inputs.items()}
        results["function"] = {name: out.numpy() for name, out in loaded.signatures["serving_default"](**arguments).items()}
    for loader, outputs in results.items():
        for name, got in sorted(outputs.items()):
            if how := difference(got, values[name]):
                yield f"{name} ({loader}) {how}"
    print(f"{folder.name}: {len(signature.outputs)} outputs", flush=True)


def main() -> int:
    failed = 0
    with tempfile.TemporaryDirectory() as scratch:
        test = ["go", "test", "./export/internal/tfgraph", "-count=1", "-run", f"EveryOp/({'|'.join(sys.argv[1:])})", "-keep", scratch]
        subprocess.run(test, cwd=REPOSITORY, check=True)
        for folder in sorted(Path(scratch).iterdir()):
            try:
                found = list(problems(folder))
            except (tf.errors.OpError, ValueError) as error:
                found = [" ".join(str(error).split())[-600:]]
            failed += len(found)
            for problem in found:
                print(f"FAIL {folder.name} {problem}", flush=True)
    print(f"{failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

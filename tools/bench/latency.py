"""The time to predict one sample, beside ONNX Runtime on the same threads, and from a cold start."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime

from compare import HERE, PEERS, WORK, python

SECONDS = 2
MOBILENET = "import keras, sys; keras.applications.MobileNetV2(weights=None, classifier_activation=None).save(sys.argv[1])"


def onnx_runtime(model: Path, x: np.ndarray, threads: int) -> tuple[float, np.ndarray]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # With the batch size fixed, it can drop all that only computes shapes.
    probe = onnxruntime.InferenceSession(model).get_inputs()[0]
    options.add_free_dimension_override_by_name(probe.shape[0], 1)
    session, times, start = onnxruntime.InferenceSession(model, options), [], time.perf_counter()
    while (asked := time.perf_counter()) - start < SECONDS:
        answer = session.run(None, {probe.name: x})[0]
        times.append(time.perf_counter() - asked)
    return statistics.median(times), answer[0]


def cold_start(*command: str | Path) -> float:
    times = []
    for _ in range(21):
        start = time.perf_counter()
        subprocess.run(command, capture_output=True, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--argali", required=True, help="the command, which exports the models")
    parser.add_argument("--rounds", type=int, default=3, help="alternating rounds; the median is printed")
    args = parser.parse_args()
    if not WORK.exists():
        python("jax", "keras_peer.py", "write", WORK)
    mobilenet = WORK / "mobilenet_v2.keras"
    if not mobilenet.exists():
        subprocess.run([PEERS / "jax/bin/python", "-c", MOBILENET, mobilenet], env={**os.environ, "KERAS_BACKEND": "jax"}, check=True)
    with tempfile.TemporaryDirectory() as folder:
        program, rows, exported = Path(folder, "latency"), Path(folder, "row.npz"), Path(folder, "model.onnx")
        subprocess.run(["go", "build", "-o", program, HERE / "latency.go"], cwd=HERE.parent.parent, check=True)
        print(f"{'ms a sample':14} {'threads':>8} {'onnxruntime':>12} {'argali':>8} {'ratio':>6}")
        for model, shape in ((mobilenet, (224, 224, 3)), (WORK / "cnn.keras", (28, 28, 1))):
            x = np.random.default_rng(0).standard_normal((1, *shape), "float32")
            np.savez(rows, x=x)
            subprocess.run([args.argali, "export", model, "--format", "onnx", "--out", exported], capture_output=True, check=True)
            for threads in sorted({1, len(os.sched_getaffinity(0))}):
                theirs, ours = [], []
                for _ in range(args.rounds):
                    seconds, answer = onnx_runtime(exported, x, threads)
                    report = json.loads(subprocess.check_output([program, model, rows, str(threads), str(SECONDS)]))
                    np.testing.assert_allclose(report["answer"], answer, atol=1e-3 * np.abs(answer).max())
                    theirs.append(seconds)
                    ours.append(report["seconds"])
                peer, argali = 1e3 * statistics.median(theirs), 1e3 * statistics.median(ours)
                print(f"{model.stem:14} {threads:8} {peer:12.3f} {argali:8.3f} {peer / argali:6.2f}", flush=True)
        print("ms from process start to the first prediction of cnn:")
        print(f"  a program with a Predictor  {1e3 * cold_start(program, model, rows, '0', '0'):.1f}")
        print(f"  argali predict              {1e3 * cold_start(args.argali, 'predict', model, rows):.1f}")


if __name__ == "__main__":
    main()

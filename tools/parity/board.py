"""Has real TensorBoard serve Argali's logs, with each of its two loaders, and checks what it shows.

    $(tools/setup-peers)/tf/bin/python tools/parity/board.py [FOLDER]

FOLDER, which must be new, keeps the logs for a look in a browser.
"""

import contextlib
import json
import re
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef

ROOT = Path(__file__).resolve().parents[2]
EPOCHS, STEPS = 6, 40  # of board.go's run
LAYERS = {"image", "rescaling", "conv", "batch_normalization", "flatten", "dropout", "digit"}
PATIENCE = 240  # seconds for TensorBoard to start and to load; it needs a few


class Board:
    """The routes that TensorBoard's own pages call."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def read(self, route: str, **query: str) -> bytes:
        with self.opener.open(f"{self.address}/data/plugin/{route}?{urllib.parse.urlencode(query)}", timeout=PATIENCE) as response:
            return response.read()

    def get(self, route: str, **query: str) -> Any:
        return json.loads(self.read(route, **query))

    def scalars(self, run: str, tag: str) -> tuple[list[int], list[float]]:
        points = self.get("scalars/scalars", run=run, tag=tag)
        return [step for _, step, _ in points], [float(value) for _, _, value in points]

    def graph(self, **query: str) -> GraphDef:
        return text_format.Parse(self.read("graphs/graph", run="train", **query), GraphDef())

    def picture(self, entry: dict[str, Any]) -> np.ndarray:
        query = dict(urllib.parse.parse_qsl(entry["query"]))
        return tf.io.decode_png(self.read("images/individualImage", **query), channels=3).numpy()


@contextlib.contextmanager
def serve(logs: Path, fast: bool) -> Iterator[Board]:
    command = [sys.executable, "-m", "tensorboard.main", f"--logdir={logs}", "--host=127.0.0.1", "--port=0", f"--load_fast={str(fast).lower()}"]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (found := re.search(r"(http://127\.0\.0\.1:\d+)/", said := Path(log.name).read_text())):
                assert server.poll() is None and time.monotonic() < deadline, said
                time.sleep(0.2)
            yield Board(found[1])
        finally:
            server.terminate()


def check_scalars(board: Board, history: dict[str, list[float]]) -> None:
    for name, want in history.items():
        run, metric = ("validation", name.removeprefix("val_")) if name.startswith("val_") else ("train", name)
        steps, values = board.scalars(run, f"epoch_{metric}")
        assert steps == list(range(EPOCHS)), (name, steps)
        np.testing.assert_allclose(values, want, rtol=1e-6)
    steps, values = board.scalars("train", "batch_loss")
    assert steps == list(range(5, EPOCHS * STEPS + 1, 5)), steps
    np.testing.assert_allclose(values[STEPS // 5 - 1 :: STEPS // 5], history["loss"], rtol=1e-6)
    steps, values = board.scalars("validation", "evaluation_accuracy_vs_iterations")
    assert steps == list(range(STEPS, EPOCHS * STEPS + 1, STEPS)), steps
    np.testing.assert_allclose(values, history["val_accuracy"], rtol=1e-6)
    np.testing.assert_allclose(board.scalars("train", "epoch_learning_rate")[1], [1e-3] * EPOCHS, rtol=1e-6)
    np.testing.assert_array_equal(board.scalars("own", "odd/naïve")[1], [1.5, np.nan, np.inf, -2])


def check_weights(board: Board, weights: dict[str, np.ndarray]) -> None:
    for path, values in weights.items():
        histograms = board.get("histograms/histograms", run="train", tag=f"{path}/histogram")
        assert [step for _, step, _ in histograms] == list(range(EPOCHS)), path
        counts, edges = np.histogram(values, bins=30)
        np.testing.assert_allclose(histograms[-1][2], np.stack([edges[:-1], edges[1:], counts], axis=1), atol=1e-12)
    kernel = weights["digit/kernel"].reshape(-1, 10).T
    picture = board.picture(board.get("images/images", run="train", tag="digit/kernel/image", sample="0")[-1])
    np.testing.assert_allclose(picture[..., 0], 255 * (kernel - kernel.min()) / np.ptp(kernel), atol=0.501)


def check_own(board: Board) -> None:
    [entry] = board.get("images/images", run="own", tag="ramp", sample="1")
    assert entry["step"] == 7 and board.picture(entry)[3, 10].tolist() == [40, 24, 128], entry
    [note] = board.get("text/text", run="own", tag="notes")
    assert note["step"] == 1 << 40 and "<strong>Grüße</strong>" in note["text"], note


def check_graphs(board: Board) -> None:
    nodes = {node.name: node for node in board.graph().node}
    assert {name.split("/")[0] for name in nodes} == LAYERS, sorted(nodes)
    assert all(name in nodes for node in nodes.values() for name in node.input)
    assert [dim.size for dim in nodes["conv/Relu"].attr["_output_shapes"].list.shape[0].dim] == [-1, 6, 6, 9]
    layers = {node.name.split("/")[-1]: node for node in board.graph(tag="keras", conceptual="true").node}
    assert set(layers) == LAYERS and layers["digit"].input[0].endswith("dropout"), layers


def check(board: Board, folder: Path) -> None:
    """Passes once TensorBoard, which loads in the background, shows all that it should."""
    history = json.loads((folder / "history.json").read_text())
    weights = {path: np.float32(values).astype(float) for path, values in json.loads((folder / "weights.json").read_text()).items()}
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            check_scalars(board, history)
            check_weights(board, weights)
            check_own(board)
            return check_graphs(board)
        except (AssertionError, LookupError, ValueError, urllib.error.HTTPError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else Path(scratch) / "run"
        folder.mkdir()
        subprocess.run(["go", "run", "tools/parity/board.go", str(folder)], cwd=ROOT, check=True)
        for fast in (True, False):
            with serve(folder / "logs", fast) as board:
                check(board, folder)
            print(f"TensorBoard with load_fast={fast} shows the scalars, histograms, images, text and graphs as they were written")


if __name__ == "__main__":
    main()

"""Has TensorFlow load the SavedModel of a table's model, and predict.

    ask_export.py FOLDER < '{"COLUMN": ["CELL", ...], ...}'

It prints each output as JSON. Cells are text, so that a number may be NaN.
"""

import json
import re
import sys

import numpy as np
import tensorflow as tf


def plain(name: str) -> str:
    """TensorFlow respells the names that Python would not take."""
    return re.sub(r"\W", "_", name).lower()


def main() -> None:
    model = tf.saved_model.load(sys.argv[1])
    signature = model.signatures["serving_default"]
    columns = {plain(name): cells for name, cells in json.load(sys.stdin).items()}
    feeds = {}
    for name, spec in signature.structured_input_signature[1].items():
        cells = np.array(columns[plain(name)])[:, None]
        feeds[name] = tf.constant(cells if spec.dtype == tf.string else cells.astype(spec.dtype.as_numpy_dtype))
    print(json.dumps({name: values.numpy().tolist() for name, values in signature(**feeds).items()}))


if __name__ == "__main__":
    main()

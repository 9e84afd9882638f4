"""Cases for the forms that compile's arguments take, and for the names that they give the logs."""

import keras
import numpy as np
from cases import ROWS, Case, Rng, case, normal, task
from keras import layers as L
from keras import losses, metrics

task(
    "objectives/names",
    "sparse",
    lambda: {
        "loss": "ce",
        "loss_weights": 0.5,
        "metrics": ["acc", "acc", "Accuracy", "SparseCategoricalCrossentropy", keras.metrics.sparse_categorical_accuracy],
        "weighted_metrics": ("acc", "acc", "sparse_top_k_categorical_accuracy"),
    },
    weighted=True,
)
task(
    "objectives/functions",
    "positive",
    lambda: {
        "loss": losses.log_cosh,
        "metrics": [metrics.mean_absolute_error, "MSLE", "log_cosh_error", metrics.MeanMetricWrapper(metrics.poisson, name="wrapped")],
    },
)
task(
    "objectives/multilabel",
    "multilabel",
    lambda: {
        "loss": losses.Tversky(0.3, 0.7, axis=-1, reduction="mean_with_sample_weight"),
        "metrics": [metrics.AUC(multi_label=True, label_weights=[1, 2, 3, 4]), metrics.BinaryIoU([1], 0.4), metrics.Precision(top_k=2)],
        "weighted_metrics": ["auc", "recall", metrics.F1Score("micro", 0.5), metrics.R2Score()],
    },
    weighted=True,
)
task(
    "objectives/class_weight-onehot",
    "onehot",
    lambda: {
        "loss": losses.CategoricalFocalCrossentropy([0.1, 0.2, 0.3, 0.4]),
        "weighted_metrics": ["accuracy", metrics.Recall(class_id=1)],
    },
    class_weight={0: 2.0, 3: 0.5},
)


@case("objectives/ignore_class")
def _(rng: Rng) -> Case:
    x = keras.Input((4, 5, 3), name="x")
    labels = np.where(rng.random((ROWS, 4, 5)) < 0.2, 255, rng.integers(0, 3, (ROWS, 4, 5))).astype("uint8")
    compile = {
        "loss": losses.SparseCategoricalCrossentropy(ignore_class=255),
        "metrics": ["accuracy", metrics.MeanIoU(3, ignore_class=255, sparse_y_pred=False)],
    }
    return Case(keras.Model(x, L.Dense(3, "softmax", name="y")(x)), {"x": normal(rng, 4, 5, 3)}, {"y": labels}, compile)


@case("objectives/keyed-outputs")
def _(rng: Rng) -> Case:
    x = keras.Input((5,), name="x")
    outputs = {"z": L.Dense(2)(x), "a": L.Dense(1, "sigmoid")(x)}
    compile = {
        "loss": {"z": losses.MeanAbsoluteError("sum"), "a": "bce"},
        "loss_weights": {"z": 0.1, "a": 2.0},
        "metrics": {"z": "mse", "a": ["accuracy"]},
        "weighted_metrics": {"a": ["accuracy", "auc"]},
    }
    y = {"z": normal(rng, 2), "a": rng.integers(0, 2, (ROWS, 1))}
    return Case(keras.Model(x, outputs), {"x": normal(rng, 5)}, y, compile, sample_weight=rng.uniform(0, 2, ROWS).astype("float32"))

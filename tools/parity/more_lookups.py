"""Arguments of the layers that adapt that cases.py leaves out. Their group runs on TensorFlow, which has strings."""

from typing import Any

import numpy as np
from cases import ROWS, WORDS, Case, Rng, case, head, normal, sentences

import keras
from keras import layers as L

Tensor = Any


def model_of(values: np.ndarray, adapted: list[L.Layer], others: list[L.Layer]) -> Case:
    """Layers side by side, some of them adapted to half of the rows."""
    for layer in adapted:
        layer.adapt(values[: ROWS // 2])
    x = keras.Input(values.shape[1:], dtype="string" if values.dtype.kind == "U" else values.dtype.name, name="x")
    return Case(keras.Model(x, head(L.Concatenate()([features(layer(x)) for layer in adapted + others]))), {"x": values})


def features(y: Tensor) -> Tensor:
    """One float vector a row, from ids or from what is encoded already."""
    if "int" in y.dtype:
        return L.GlobalAveragePooling1D()(L.Embedding(200, 3, mask_zero=True)(y))
    return L.Flatten()(keras.ops.cast(y, "float32"))


@case("preprocessing/StringLookup-arguments")
def _(rng: Rng) -> Case:
    adapted = [L.StringLookup(6, 3, "film", salt=[1, 2]), L.StringLookup(output_mode="tf_idf")]
    others = [
        L.StringLookup(vocabulary=["", "The", "two\nlines", "film"], mask_token=None, output_mode="one_hot"),
        L.StringLookup(6, vocabulary=["film", "NOT"], idf_weights=[0.5, 2.0], output_mode="tf_idf", pad_to_max_tokens=True),
        L.Hashing(7, "film", 11, "count"),
    ]
    return model_of(rng.choice(WORDS, (ROWS, 3)), adapted, others)


@case("preprocessing/IntegerLookup-arguments")
def _(rng: Rng) -> Case:
    adapted = [L.IntegerLookup(5, 3, 0), L.IntegerLookup(9, 2, output_mode="count", pad_to_max_tokens=True, oov_method="farmhash")]
    inverse = keras.Sequential([L.IntegerLookup(vocabulary=[40, 7, 2], oov_token=9, invert=True)])
    return model_of(rng.integers(-4, 9, (ROWS, 3)), adapted, [inverse, L.Hashing(9, 0)])


@case("preprocessing/TextVectorization-arguments")
def _(rng: Rng) -> Case:
    adapted = [
        L.TextVectorization(ngrams=(2, 1)),
        L.TextVectorization(30, None, "character", output_mode="multi_hot", pad_to_max_tokens=True),
        L.TextVectorization(standardize="lower", split=None, output_sequence_length=2),
    ]
    given = L.TextVectorization(vocabulary=["film", "the"], idf_weights=[1.0, 0.5], output_mode="tf_idf")
    return model_of(sentences(rng), adapted, [given])


@case("preprocessing/Discretization-arguments")
def _(rng: Rng) -> Case:
    adapted = [L.Discretization(num_bins=3, output_mode="count"), L.Normalization(None, invert=True)]
    return model_of(normal(rng, 3), adapted, [L.Discretization([-1, 0.5], output_mode="one_hot")])


@case("preprocessing/HashedCrossing")
def _(rng: Rng) -> Case:
    a, b = keras.Input((1,), dtype="string", name="a"), keras.Input((1,), dtype="int64", name="b")
    y = head(L.HashedCrossing(11, "one_hot")([a, b]))
    x = {"a": rng.choice(WORDS, (ROWS, 1)), "b": rng.integers(0, 5, (ROWS, 1))}
    return Case(keras.Model([a, b], y), x, {"y": normal(rng, 3)})

"""Cases large enough for the kernels that are chosen by size: Winograd's method, and blocks of queries and rows."""

import keras
from keras import layers as L

from cases import Case, Rng, case, head, normal, tokens


@case("kernels/residual-block")
def _(rng: Rng) -> Case:
    x = keras.Input((18, 21, 16), name="x")
    y = L.Conv2D(24, 3, padding="same", activation="gelu")(x)
    y = L.BatchNormalization()(L.Conv2D(16, 3, padding="same", use_bias=False)(y))
    y = L.Conv2D(32, 3, activation="tanh")(L.Add()([x, y]))
    return Case(keras.Model(x, head(L.GlobalAveragePooling2D()(y))), {"x": normal(rng, 18, 21, 16)})


@case("kernels/long-sequences")
def _(rng: Rng) -> Case:
    x = keras.Input((110,), dtype="int32", name="x")
    y = L.GRU(24, return_sequences=True)(L.Embedding(50, 20, mask_zero=True)(x))
    y = L.LayerNormalization()(L.MultiHeadAttention(2, 20)(y, y, use_causal_mask=True))
    return Case(keras.Model(x, head(L.LSTM(40)(y))), {"x": tokens(rng, 110, 50)})

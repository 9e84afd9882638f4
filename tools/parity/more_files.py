"""Cases for the ways in which a model can be wired and saved."""

import keras
from keras import layers as L

from cases import ROWS, Case, case, head, normal, tokens


def dense() -> L.Dense:
    return L.Dense(4, activation="tanh")


@case("files/dict-ports")
def _(rng):
    p, q = keras.Input((4,), name="p"), keras.Input((4,), name="q")
    inner = keras.Model({"q": q, "p": p}, {"z": dense()(p), "k": dense()(q)})
    b, a = keras.Input((4,), name="b"), keras.Input((4,), name="a")
    both = inner({"q": dense()(a), "p": b})
    model = keras.Model({"b": b, "a": a}, {"v": dense()(both["k"]), "u": dense()(both["z"] - both["k"])})
    x, y = ({name: normal(rng, 4) for name in names} for names in ("ab", "uv"))
    return Case(model, x, y, dict(loss={"u": "mse", "v": "mae"}))


@case("files/model-twice-as-output")
def _(rng):
    a, x = keras.Input((4,)), keras.Input((4,), name="x")
    inner = keras.Model(a, dense()(dense()(a)), name="y")
    return Case(keras.Model(x, inner(dense()(inner(x)))), {"x": normal(rng, 4)})


@case("files/keyword-inputs")
def _(rng):
    x = keras.Input((5, 4), name="x")
    attended = L.MultiHeadAttention(2, 3)(value=dense()(x), query=dense()(x), key=dense()(x), attention_mask=None)
    state = dense()(x[:, 0])
    stepped = L.GRU(4)(attended, [state])
    cells = L.RNN([L.LSTMCell(4), L.LSTMCell(4)])(sequences=x)
    return Case(keras.Model(x, head(L.Add()(inputs=[stepped, cells]))), {"x": normal(rng, 5, 4)})


@case("files/masks-and-branches")
def _(rng):
    x = keras.Input((6,), dtype="int32", name="x")
    first, second = (L.Embedding(9, 4, mask_zero=True)(x) for _ in range(2))
    joined = L.GlobalAveragePooling1D()(L.Concatenate()([L.Masking()(dense()(first)), dense()(second)]))
    unrecorded = L.SimpleRNN(4)(L.Masking()(dense()(second)), training=True)
    attended = L.GlobalAveragePooling1D()(L.Attention()([dense()(dense()(first)), second]))
    return Case(keras.Model(x, head(L.Concatenate()([attended, unrecorded, joined]))), {"x": tokens(rng, 6, 9)})


@case("files/Sequential-without-input")
def _(rng):
    inner = keras.Sequential([dense(), L.BatchNormalization()])
    inner.trainable = False
    x = keras.Input((4,), name="x")
    return Case(keras.Model(x, head(keras.Sequential([dense(), inner, dense()])(x))), {"x": rng.normal(size=(ROWS, 4)).astype("float32")})

"""Recurrent and attention layers with the arguments that cases.py leaves out."""

from collections.abc import Callable
from typing import Any

from cases import ROWS, Case, Rng, around, case, head, normal, tokens

import keras
from keras import layers as L
from keras import ops, regularizers

Tensor = keras.KerasTensor


def joined(*tensors: Tensor) -> Tensor:
    return L.Concatenate()([L.Flatten()(t) for t in tensors])


def padded(name: str, apply: Callable[[Tensor, Tensor], Tensor], trains: bool = True) -> None:
    """apply gets masked sequences, with gaps at the start, in the middle and at the end, and their ids."""

    @case(f"recurrent/{name}")
    def _(rng: Rng) -> Case:
        length = int(rng.integers(5, 9))
        x = keras.Input((length,), dtype="int32", name="x")
        ids = (tokens(rng, length, 30) * (rng.uniform(size=(ROWS, length)) < 0.8)).astype("int32")
        return Case(keras.Model(x, head(apply(L.Embedding(30, 6, mask_zero=True)(x), x))), {"x": ids}, trains=trains)


def penalties() -> dict[str, Any]:
    return {
        "kernel_regularizer": regularizers.L2(0.02),
        "bias_regularizer": regularizers.L2(0.03),
        "activity_regularizer": regularizers.L2(0.01),
        "kernel_constraint": keras.constraints.MaxNorm(0.7),
    }


def with_states(x: Tensor, ids: Tensor) -> Tensor:
    start = L.GRU(3)(x)
    return joined(
        L.GRU(3, return_sequences=True)(x, initial_state=start),
        *L.LSTM(3, return_sequences=True, return_state=True)(x, initial_state=[start, start], mask=ops.not_equal(ids, 0)),
    )


def bidirectional_states(x: Tensor, _: Tensor) -> Tensor:
    first, *states = L.Bidirectional(L.LSTM(3, return_state=True), merge_mode="ave")(x)
    return joined(first, *L.Bidirectional(L.LSTM(3, return_sequences=True, return_state=True), merge_mode=None)(x, initial_state=states))


def stacked_states(x: Tensor) -> Tensor:
    _, *states = L.RNN([L.GRUCell(3), L.GRUCell(4)], return_state=True)(x)
    return L.RNN([L.GRUCell(3), L.GRUCell(4)], go_backwards=True, return_sequences=True)(x, initial_state=states)


def conv_states(x: Tensor) -> Tensor:
    options = {"data_format": "channels_first", "dilation_rate": 2, "use_bias": False}
    _, *states = L.ConvLSTM1D(2, 2, return_state=True, **options)(x)
    return L.ConvLSTM1D(2, 2, return_sequences=True, go_backwards=True, **options)(x, initial_state=states)


def masked_heads(x: Tensor, ids: Tensor) -> Tensor:
    allowed = ops.greater_equal(ops.expand_dims(ids, 1), ops.expand_dims(ids, 2))
    layer = L.MultiHeadAttention(2, 3, value_dim=4, use_gate=True, sliding_window=3, output_shape=(2, 2))
    return joined(*layer(query=x, value=L.Dense(5)(x), key=L.Dense(4)(x), attention_mask=allowed, return_attention_scores=True))


padded(
    "masked-sequences",
    lambda x, _: joined(
        L.LSTM(3, return_sequences=True, go_backwards=True)(x),
        L.GRU(3, return_sequences=True, zero_output_for_mask=True, reset_after=False, use_bias=False)(x),
        L.SimpleRNN(3, zero_output_for_mask=True, activation=None)(x),
        L.RNN([L.LSTMCell(3), L.LSTMCell(4)], return_sequences=True)(x),
    ),
)
padded("initial-state", with_states)
padded("Bidirectional-states", bidirectional_states)
padded(
    "Bidirectional-backward-layer",
    lambda x, _: joined(
        L.Bidirectional(L.GRU(3, return_sequences=True), "mul", backward_layer=L.LSTM(3, return_sequences=True, go_backwards=True))(x),
        L.Bidirectional(L.RNN(L.SimpleRNNCell(2)))(x),
    ),
)
padded("TimeDistributed-masked", lambda x, _: L.GRU(3)(L.TimeDistributed(L.Dense(4))(x)))
padded(
    "Attention-masked",
    lambda x, _: joined(
        *L.Attention(use_scale=True, score_mode="concat")([x, L.Dense(4)(x), L.Dense(6)(x)], return_attention_scores=True),
        L.AdditiveAttention(use_scale=False)([x, x], use_causal_mask=True),
    ),
)
padded("MultiHeadAttention-masks", masked_heads)
padded(
    "GroupQueryAttention-masked",
    lambda x, _: L.GroupQueryAttention(3, 4, 2, use_gate=True, sliding_window=2, **penalties())(x, x, use_causal_mask=True),
)
padded(
    "dropout",
    lambda x, _: L.LSTM(3, dropout=0.2, recurrent_dropout=0.3, seed=1)(L.MultiHeadAttention(2, 3, dropout=0.1)(x, x)),
    trains=False,
)
around("recurrent/penalties", 2, lambda x: L.Bidirectional(L.LSTM(3, recurrent_regularizer="l2", unit_forget_bias=False, **penalties()))(x))
around("recurrent/stacked-states", 2, stacked_states)
around("recurrent/ConvLSTM1D-states", 3, conv_states)
around("recurrent/ConvLSTM3D", 5, lambda x: L.ConvLSTM3D(2, (2, 1, 2), strides=3)(x))
around("recurrent/TimeDistributed-model", 2, lambda x: L.TimeDistributed(keras.Sequential([L.Dense(4), L.BatchNormalization()]))(x))
around(
    "recurrent/MultiHeadAttention-axes",
    3,
    lambda x: joined(
        L.MultiHeadAttention(2, 3, use_bias=False, output_shape=2)(x, x),
        L.MultiHeadAttention(2, 3, attention_axes=-2, output_shape=2, **penalties())(x, x),
    ),
)


@case("recurrent/unknown-length")
def _(rng: Rng) -> Case:
    x = keras.Input((None, 4), name="x")
    y = L.TimeDistributed(L.Dense(4))(L.Bidirectional(L.GRU(3, return_sequences=True))(x))
    y = L.Attention()([y, L.MultiHeadAttention(2, 3)(y, y, use_causal_mask=True)], use_causal_mask=True)
    return Case(keras.Model(x, head(L.GlobalAveragePooling1D()(y))), {"x": normal(rng, 7, 4)})

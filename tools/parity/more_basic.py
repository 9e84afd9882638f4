"""Arguments of the core, normalization and merge layers that cases.py leaves out."""

from typing import Any

import numpy as np
from cases import around, masked

from keras import activations, constraints, initializers, regularizers
from keras import layers as L

Tensor = Any


def side_by_side(x: Tensor, *layers: L.Layer) -> Tensor:
    return L.Concatenate()([L.Flatten()(layer(x)) for layer in layers])


def unevenly_masked(x: Tensor) -> Tensor:
    """Another mask over the same steps: those at which a small ReLU layer is silent."""
    return L.Dense(6)(L.Masking()(L.RMSNormalization()(L.Dense(1, "relu", bias_initializer="zeros")(x))))


def joined(x: Tensor) -> Tensor:
    other, plain = unevenly_masked(x), L.RMSNormalization()(x)
    merges = [L.Add(), L.Multiply(), L.Maximum(), L.Minimum(), L.Average(), L.Concatenate(), L.Concatenate(axis=1)]
    pooled = [L.GlobalAveragePooling1D()(merge([x, other])) for merge in merges]
    return L.Concatenate()(pooled + [L.GlobalAveragePooling1D()(type(merge)()([x, plain])) for merge in merges[:6]])


around(
    "basic/activations",
    1,
    lambda x: side_by_side(x, *map(L.Activation, ["sparse_sigmoid", "swish", "hard_swish", activations.mish])),
)
around(
    "basic/activation-layers", 1, lambda x: side_by_side(x, L.Dense(4, L.LeakyReLU(0.1)), L.Dense(4, L.ReLU(6.0)), L.Dense(4, L.Softmax()))
)
around(
    "basic/ReLU-Softmax", 2, lambda x: side_by_side(x, L.ReLU(negative_slope=0.2), L.ReLU(0.5), L.PReLU(), L.Softmax([1, 2]), L.Softmax(1))
)
around(
    "basic/Rescaling-lists",
    2,
    lambda x: side_by_side(x, L.Rescaling([1.0, 2, 3, 0.1, 0.2, 0.3], np.arange(6, dtype="float32")), L.Identity()),
)
around(
    "basic/EinsumDense",
    3,
    lambda x: side_by_side(
        x,
        L.EinsumDense("...x,xy->...y", 3, "tanh", bias_axes="y"),
        L.EinsumDense("ab...,bc->ac...", 2, bias_axes="c"),
        L.EinsumDense("abcd,cde->aeb", (2, x.shape[1]), bias_axes="e"),
        L.EinsumDense("abcd,bde->abce", (x.shape[1], x.shape[2], 2), activity_regularizer="l2"),
    ),
)
around(
    "basic/BatchNormalization-renorm-axis",
    2,
    lambda x: side_by_side(
        x,
        L.BatchNormalization(renorm=True, momentum=0.8, renorm_momentum=0.7, renorm_clipping={"rmax": 1.1, "rmin": 0.9, "dmax": 0.05}),
        L.BatchNormalization(renorm=True, scale=False, center=False),
        L.BatchNormalization(axis=1, epsilon=0.1, gamma_regularizer="l1", gamma_constraint=constraints.MaxNorm(2.0)),
    ),
)
around(
    "basic/normalizations",
    3,
    lambda x: side_by_side(
        x,
        L.LayerNormalization([1, -1]),
        L.LayerNormalization(rms_scaling=True),
        L.LayerNormalization(2, center=False),
        L.GroupNormalization(-1, axis=1),
        L.GroupNormalization(3, scale=False),
        L.RMSNormalization([-2, -1]),
        L.UnitNormalization([1, 2]),
    ),
)
around("basic/SpectralNormalization", 2, lambda x: L.SpectralNormalization(L.Dense(4), power_iterations=2)(x), trains=False)
around(
    "basic/random",
    4,
    lambda x: L.AlphaDropout(0.1, noise_shape=(None, 1, 1, 1, 6), seed=1)(L.SpatialDropout3D(0.2, data_format="channels_first")(x)),
    trains=False,
)
around(
    "basic/penalties",
    1,
    lambda x: side_by_side(
        x,
        L.Dense(4, kernel_regularizer=regularizers.OrthogonalRegularizer(0.5), kernel_constraint=constraints.UnitNorm(axis=1)),
        L.Dense(4, kernel_regularizer=regularizers.OrthogonalRegularizer(0.5, "columns"), kernel_constraint=constraints.MaxNorm(1.0, None)),
        L.Dense(4, bias_initializer=initializers.Constant([1.0, 2, 3, 4]), kernel_constraint=constraints.MinMaxNorm(0.5, 0.9, 0.5, [0, 1])),
        L.Dense(4, kernel_initializer=initializers.Constant(np.eye(6, 4)), bias_initializer=initializers.VarianceScaling(2.0, seed=3)),
    ),
)
around(
    "basic/broadcast-and-Dot",
    3,
    lambda x: L.Concatenate()(
        [
            L.Flatten()(y)
            for y in (
                L.Multiply()([x, L.GlobalAveragePooling2D()(x)]),
                L.Dot((3, 1), normalize=True)([x, L.GlobalMaxPooling2D()(x)]),
                L.Dot((1, 1), normalize=True)([x, L.Dense(2)(x)]),
            )
        ]
    ),
)
masked("basic/merged-masks", joined)
masked("basic/BatchNormalization-masked", lambda x: L.BatchNormalization(momentum=0.5)(x))

"""Cases for the arguments of the convolution, pooling and reshaping layers that cases.py leaves out."""

import keras
from keras import constraints as C
from keras import layers as L
from keras import regularizers as R

from cases import Case, Rng, around, case, head, masked, normal

FIRST = {"data_format": "channels_first"}


def branches(x: keras.KerasTensor, *layers: keras.Layer) -> keras.KerasTensor:
    """Applies each layer to x, and joins the results."""
    return L.Concatenate()([L.Flatten()(layer(x)) for layer in layers])


around("spatial/Conv-arguments", 3, lambda x: branches(
    x,
    L.Conv2D(4, (2, 3), strides=(3, 1), groups=2, use_bias=False, kernel_regularizer=R.L2(0.1), kernel_constraint=C.MaxNorm(0.5)),
    L.Conv2D(3, 2, padding="same", dilation_rate=(3, 2), activation="softmax", bias_constraint=C.NonNeg(), **FIRST),
    L.Conv2D(6, 4, strides=3, padding="same", groups=6, bias_regularizer=R.L2(0.1), activity_regularizer=R.L2(0.01)),
))
around("spatial/Conv1D-arguments", 2, lambda x: branches(
    x,
    L.Conv1D(3, 3, strides=2, padding="causal"),
    L.Conv1D(3, 2, padding="causal", dilation_rate=3, **FIRST),
    L.Conv1DTranspose(2, 2, strides=3, padding="same", output_padding=2),
    L.DepthwiseConv1D(2, strides=2, padding="same", **FIRST),
    L.SeparableConv1D(3, 2, dilation_rate=2, depth_multiplier=2, padding="same"),
))
around("spatial/ConvTranspose-arguments", 3, lambda x: branches(
    x,
    L.Conv2DTranspose(1, (2, 3), strides=(3, 2), output_padding=(2, 0), activation="tanh"),
    L.Conv2DTranspose(2, (3, 2), dilation_rate=2, padding="same", kernel_regularizer=R.L2(0.1), **FIRST),
    L.Conv2DTranspose(1, (1, 4), strides=(3, 2), padding="same", use_bias=False, kernel_constraint=C.MaxNorm(0.3)),
))
around("spatial/Depthwise-arguments", 3, lambda x: branches(
    x,
    L.DepthwiseConv2D((2, 3), dilation_rate=2, depth_multiplier=3, depthwise_regularizer=R.L2(0.1), depthwise_constraint=C.NonNeg()),
    L.SeparableConv2D(3, 3, strides=2, depth_multiplier=2, pointwise_regularizer=R.L2(0.1), pointwise_constraint=C.UnitNorm(), **FIRST),
))
around("spatial/Pooling-arguments", 3, lambda x: branches(
    x,
    L.MaxPooling2D((2, 3), strides=(1, 2), padding="same", **FIRST),
    L.AveragePooling2D((3, 2)),
    L.AveragePooling2D((4, 2), strides=(1, 3), padding="same", **FIRST),
    L.GlobalMaxPooling2D(**FIRST),
    L.GlobalAveragePooling2D(keepdims=True, **FIRST),
    L.AdaptiveAveragePooling2D((4, 5)),
    L.AdaptiveMaxPooling2D((5, 4), **FIRST),
))
around("spatial/volumes", 4, lambda x: branches(
    L.Cropping3D((1, (0, 2), 2))(x),
    L.Conv3D(2, (1, 2, 2), dilation_rate=(1, 2, 1), groups=2),
    L.Conv3DTranspose(1, 2, strides=(1, 2, 1), padding="same", **FIRST),
    L.AdaptiveAveragePooling3D(3),
    L.AdaptiveMaxPooling3D((3, 2, 1)),
    L.UpSampling3D((1, 2, 1), **FIRST),
    L.ZeroPadding3D((0, 1, (1, 0)), **FIRST),
))
around("spatial/reshaping", 3, lambda x: branches(
    x,
    L.ZeroPadding2D((1, 0), **FIRST),
    L.Cropping2D(((0, 1), (2, 1)), **FIRST),
    L.Flatten(**FIRST),
    L.Reshape((-1,)),
))
around("spatial/UpSampling2D-interpolations", 3, lambda x: branches(
    L.Dense(1)(x),
    L.UpSampling2D((1, 3), interpolation="bicubic"),
    L.UpSampling2D(2, interpolation="lanczos3", **FIRST),
    L.UpSampling2D((2, 1), interpolation="lanczos5"),
))
around("spatial/Normalization", 2, lambda x: branches(
    x,
    L.Normalization(axis=(2, 1)),
    L.Normalization(axis=None, mean=1.0, variance=4.0),
    L.Normalization(mean=[1, 2, 3, 4, 5, 6], variance=[6, 5, 4, 3, 2, 1], invert=True),
))
masked("spatial/mask-dropped", lambda x: L.GlobalAveragePooling1D()(L.MaxPooling1D(1)(x)))
masked("spatial/mask-keepdims", lambda x: L.GlobalAveragePooling1D(keepdims=True)(x))


@case("spatial/unknown-sizes")
def _(rng: Rng) -> Case:
    x = keras.Input((None, None, 3), name="x")
    y = x
    for layer in (
        L.ZeroPadding2D(1),
        L.SeparableConv2D(4, 3, activation="tanh"),
        L.AveragePooling2D(3, strides=2, padding="same"),
        L.Conv2DTranspose(4, 3, strides=2),
        L.Cropping2D(1),
        L.MaxPooling2D(),
        L.UpSampling2D(interpolation="bilinear"),
        L.Reshape((-1, 2)),
        L.AdaptiveAveragePooling1D(5),
    ):
        y = layer(y)
    return Case(keras.Model(x, head(y)), {"x": normal(rng, int(rng.integers(7, 12)), int(rng.integers(7, 12)), 3)})

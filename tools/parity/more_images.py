"""Cases for the arguments of the image layers that cases.py leaves out."""

from keras import layers as L

from cases import around
from more_spatial import FIRST, branches

around("images/Resizing-arguments", 3, lambda x: branches(
    x,
    L.Resizing(3, 7, crop_to_aspect_ratio=True),
    L.Resizing(5, 2, "bicubic", crop_to_aspect_ratio=True, antialias=True, **FIRST),
    L.Resizing(3, 8, "lanczos3", pad_to_aspect_ratio=True, fill_value=0.5),
    L.Resizing(9, 4, "nearest", pad_to_aspect_ratio=True),
    L.CenterCrop(12, 3),
    L.CenterCrop(3, 2, **FIRST),
))
# A range of one number leaves nothing to chance, so that training can be compared too.
around("images/Random-fixed", 3, lambda x: branches(
    x,
    L.RandomRotation((0.07, 0.07)),
    L.RandomRotation((-0.3, -0.3), "constant", "nearest", fill_value=0.5, **FIRST),
    L.RandomZoom((0.3, 0.3), (-0.4, -0.4), "wrap"),
    L.RandomZoom((0.7, 0.7), fill_mode="nearest", seed=3),
    L.RandomTranslation((0.23, 0.23), (-0.31, -0.31), "constant", fill_value=-1.0),
    L.RandomBrightness((0.1, 0.1), (-1, 2)),
    L.RandomContrast(0.0, (-1, 1)),
))

"""EfficientDet-D0 with a CBAM on each of its five levels, and an anchor-free head."""

from collections.abc import Callable

import keras
from keras import layers, ops

from earcount_training.backbone import FORMS, Tensor, backbone

CHANNELS = 64
BIFPN_LAYERS = 3
HEAD_LAYERS = 3
CBAM_REDUCTION = 8


def _normalized(x: Tensor) -> Tensor:
    return layers.BatchNormalization(momentum=0.97)(x)


def _lateral(x: Tensor) -> Tensor:
    return _normalized(layers.Conv2D(CHANNELS, 1, use_bias=False)(x))


def _separable(x: Tensor) -> Tensor:
    x = layers.DepthwiseConv2D(3, padding="same", use_bias=False)(x)
    return layers.ReLU(6)(_lateral(x))


def _halved(x: Tensor) -> Tensor:
    return layers.MaxPooling2D(2)(x)


def _doubled(x: Tensor) -> Tensor:
    return layers.UpSampling2D(2)(x)


def cbam(x: Tensor) -> Tensor:
    """Attention over channels, then over places (Woo et al. 2018)."""
    squeeze = layers.Conv2D(CHANNELS // CBAM_REDUCTION, 1, activation="relu")
    expand = layers.Conv2D(CHANNELS, 1)
    mean, peak = (expand(squeeze(pool(x, axis=(1, 2), keepdims=True))) for pool in (ops.mean, ops.max))
    x = x * ops.sigmoid(mean + peak)
    places = ops.concatenate([pool(x, axis=-1, keepdims=True) for pool in (ops.mean, ops.max)], axis=-1)
    return x * layers.Conv2D(1, 7, padding="same", activation="sigmoid")(places)


def _bifpn(levels: list[Tensor], doubled: Callable[[Tensor], Tensor]) -> list[Tensor]:
    """One top-down and one bottom-up pass. Fusion is a plain sum, which survives int8."""
    down = [levels[-1]]
    for level in reversed(levels[:-1]):
        down.insert(0, _separable(level + doubled(down[0])))
    up = [down[0]]
    for level, middle in zip(levels[1:-1], down[1:-1], strict=True):
        up.append(_separable(level + middle + _halved(up[-1])))
    return [*up, _separable(levels[-1] + _halved(up[-1]))]


def build_network(form: str, doubled: Callable[[Tensor], Tensor] = _doubled) -> keras.Model:
    """RGB from 0 to 255, with sides that are multiples of 128, to five numbers per cell of 8 pixels.

    They are the score's logit, and the logarithms of the distances in cells to the box's left, top, right and bottom.
    `doubled` is nearest-neighbour upsampling, which conversion spells in its own way.
    """
    rgb = keras.Input((None, None, 3), name="rgb")
    features = backbone(rgb, FORMS[form])
    levels = [_lateral(feature) for feature in features]
    levels.append(_halved(_lateral(features[-1])))
    levels.append(_halved(levels[-1]))
    levels = [cbam(level) for level in levels]
    for _ in range(BIFPN_LAYERS):
        levels = _bifpn(levels, doubled)
    x = levels[0]
    for _ in range(HEAD_LAYERS):
        x = _separable(x)
    small = keras.initializers.RandomNormal(stddev=0.01)
    logit = layers.Conv2D(1, 1, kernel_initializer=small, bias_initializer=keras.initializers.Constant(-4), name="score")
    sides = layers.Conv2D(4, 1, kernel_initializer=small, bias_initializer=keras.initializers.Constant(0.8), name="sides")
    return keras.Model(rgb, layers.Concatenate()([logit(x), sides(x)]))

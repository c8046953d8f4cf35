"""EfficientDet-D0 with a CBAM on each of its five levels, and an anchor-free head."""

from collections.abc import Callable

import keras
from keras import layers, ops

from earcount_training.backbone import FORMS, Tensor, backbone

CHANNELS = 64
BIFPN_LAYERS = 3
HEAD_LAYERS = 3
CBAM_REDUCTION = 8


def _pointwise(x: Tensor, name: str) -> Tensor:
    x = layers.Conv2D(CHANNELS, 1, use_bias=False, name=f"{name}_conv")(x)
    return layers.BatchNormalization(momentum=0.97, name=f"{name}_norm")(x)


def _separable(x: Tensor, name: str) -> Tensor:
    x = layers.DepthwiseConv2D(3, padding="same", use_bias=False, name=f"{name}_depthwise")(x)
    return layers.ReLU(6)(_pointwise(x, name))


def _halved(x: Tensor) -> Tensor:
    return layers.MaxPooling2D(2)(x)


def _doubled(x: Tensor) -> Tensor:
    return layers.UpSampling2D(2)(x)


def _mean_and_peak(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    # In int8 a maximum and a concatenation share one range with their inputs, which would cut off the low values of x.
    # The product gives the peak a range of its own.
    peak = ops.max(x, axis=axes, keepdims=True) * 1.0001
    return ops.concatenate([ops.mean(x, axis=axes, keepdims=True), peak], axis=axes[0])


def cbam(x: Tensor, name: str) -> Tensor:
    """Attention over channels, then over places (Woo et al. 2018)."""
    # Both descriptors go through the shared layers at once: XNNPACK can crash on weights that two operations use.
    channels = _mean_and_peak(x, (1, 2))
    channels = layers.Conv2D(CHANNELS // CBAM_REDUCTION, 1, activation="relu", name=f"{name}_squeeze")(channels)
    channels = layers.Conv2D(CHANNELS, 1, name=f"{name}_expand")(channels)
    x = x * ops.sigmoid(ops.sum(channels, axis=1, keepdims=True))
    return x * layers.Conv2D(1, 7, padding="same", activation="sigmoid", name=f"{name}_places")(_mean_and_peak(x, (3,)))


def _bifpn(levels: list[Tensor], doubled: Callable[[Tensor], Tensor], name: str) -> list[Tensor]:
    """One top-down and one bottom-up pass. Fusion is a plain sum, which survives int8."""
    down = [levels[-1]]
    for level in reversed(levels[:-1]):
        down.insert(0, _separable(level + doubled(down[0]), f"{name}_down{len(down)}"))
    up = [down[0]]
    for level, middle in zip(levels[1:-1], down[1:-1], strict=True):
        up.append(_separable(level + middle + _halved(up[-1]), f"{name}_up{len(up)}"))
    return [*up, _separable(levels[-1] + _halved(up[-1]), f"{name}_up{len(up)}")]


def build_network(form: str, doubled: Callable[[Tensor], Tensor] = _doubled) -> keras.Model:
    """RGB from 0 to 255, with sides that are multiples of 128, to five numbers per cell of 8 pixels.

    They are the score's logit, and the logarithms of the distances in cells to the box's left, top, right and bottom.
    `doubled` is nearest-neighbour upsampling, which conversion spells in its own way.
    """
    rgb = keras.Input((None, None, 3), name="rgb")
    features = backbone(rgb, FORMS[form])
    levels = [_pointwise(feature, f"p{level}") for level, feature in enumerate(features, 3)]
    levels.append(_halved(_pointwise(features[-1], "p6")))
    levels.append(_halved(levels[-1]))
    levels = [cbam(x, f"cbam{level}") for level, x in enumerate(levels, 3)]
    for layer in range(BIFPN_LAYERS):
        levels = _bifpn(levels, doubled, f"bifpn{layer}")
    x = levels[0]
    for layer in range(HEAD_LAYERS):
        x = _separable(x, f"head{layer}")
    small = keras.initializers.RandomNormal(stddev=0.01)
    logit = layers.Conv2D(
        1, 1, kernel_initializer=small, bias_initializer=keras.initializers.Constant(-4), name="score"
    )
    sides = layers.Conv2D(
        4, 1, kernel_initializer=small, bias_initializer=keras.initializers.Constant(0.8), name="sides"
    )
    return keras.Model(rgb, layers.Concatenate()([logit(x), sides(x)]))

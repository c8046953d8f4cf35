"""EfficientNet-B0 and its Lite0 form, with ImageNet weights."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from huggingface_hub import hf_hub_download
from keras import layers, ops
from safetensors.numpy import load_file

Tensor = Any  # whatever the Keras back end uses

# Kernel, stride, expansion, output channels and repeats of B0's seven stages.
STAGES = (
    (3, 1, 1, 16, 1),
    (3, 2, 6, 24, 2),
    (5, 2, 6, 40, 2),
    (3, 2, 6, 80, 3),
    (5, 1, 6, 112, 3),
    (5, 2, 6, 192, 4),
    (3, 1, 6, 320, 1),
)
OUTPUT_STAGES = (2, 4, 6)  # strides 8, 16 and 32
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406]) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225]) * 255


@dataclass(frozen=True, slots=True)
class Form:
    repository: str
    activation: str
    squeeze_and_excite: bool
    batch_norm_epsilon: float


FORMS = {
    "b0": Form("timm/tf_efficientnet_b0.ns_jft_in1k", "silu", True, 1e-3),
    "lite0": Form("timm/efficientnet_lite0.ra_in1k", "relu6", False, 1e-5),
}


class FoldedConv(layers.Layer):  # type: ignore[misc]
    """A convolution and its frozen batch norm as one operation.

    Scaling the kernel costs nothing, while normalizing the activations costs a pass over memory each way.
    """

    def __init__(self, filters: int | None, size: int, stride: int, activation: str | None, source: str) -> None:
        """`filters` is None for a depthwise convolution. `source` names its tensors in the ImageNet file."""
        super().__init__(name=source.replace(".", "_"))  # PyTorch allows no dots
        self.source = source
        self.filters, self.size, self.stride = filters, size, stride
        self.activation = keras.activations.get(activation)

    def build(self, input_shape: tuple[int, ...]) -> None:
        channels = self.filters or input_shape[-1]
        shape = (self.size, self.size, input_shape[-1], self.filters or 1)
        # On a CPU the gradients of the few 5x5 kernels would take a third of each step, so they stay as loaded.
        self.kernel = self.add_weight(shape=shape, initializer="he_normal", name="kernel", trainable=self.size < 5)
        self.bias = self.add_weight(shape=(channels,), initializer="zeros", name="bias")
        self.gain = self.add_weight(shape=(channels,), initializer="ones", name="gain", trainable=False)

    def call(self, x: Tensor) -> Tensor:
        if self.filters:
            x = ops.conv(x, self.kernel * self.gain, self.stride, "same")
        else:
            x = ops.depthwise_conv(x, self.kernel * self.gain[:, None], self.stride, "same")
        return self.activation(ops.add(x, self.bias))


def _mbconv(x: Tensor, form: Form, name: str, size: int, stride: int, expansion: int, filters: int) -> Tensor:
    channels = x.shape[-1]
    if expansion == 1:
        y = FoldedConv(None, size, stride, form.activation, f"{name}.conv_dw-bn1")(x)
        projection = "conv_pw-bn2"
    else:
        y = FoldedConv(channels * expansion, 1, 1, form.activation, f"{name}.conv_pw-bn1")(x)
        y = FoldedConv(None, size, stride, form.activation, f"{name}.conv_dw-bn2")(y)
        projection = "conv_pwl-bn3"
    if form.squeeze_and_excite:
        gate = layers.GlobalAveragePooling2D(keepdims=True)(y)
        gate = FoldedConv(channels // 4, 1, 1, form.activation, f"{name}.se.conv_reduce")(gate)
        y = y * FoldedConv(y.shape[-1], 1, 1, "sigmoid", f"{name}.se.conv_expand")(gate)
    y = FoldedConv(filters, 1, 1, None, f"{name}.{projection}")(y)
    return x + y if stride == 1 and channels == filters else y


def backbone(rgb: Tensor, form: Form) -> list[Tensor]:
    """Features at strides 8, 16 and 32 of an image with values from 0 to 255.

    Both forms pad as TensorFlow does. For weights trained with symmetric padding that only shifts the grid.
    """
    x = layers.Rescaling(1 / 128, -1)(rgb)
    x = FoldedConv(32, 3, 2, form.activation, "conv_stem-bn1")(x)
    features = []
    for stage, (size, stride, expansion, filters, repeats) in enumerate(STAGES):
        for block in range(repeats):
            x = _mbconv(x, form, f"blocks.{stage}.{block}", size, 1 if block else stride, expansion, filters)
        if stage in OUTPUT_STAGES:
            features.append(x)
    return features


def freeze(network: keras.Model, stages: int) -> None:
    """Stop the stem and the first `stages` stages from learning."""
    prefixes = ("conv_stem", *(f"blocks_{stage}_" for stage in range(stages))) if stages else ()
    for layer in network.layers:
        if layer.name.startswith(prefixes):
            layer.trainable = False


def load_imagenet(network: keras.Model, form: Form, learning_rate_share: float) -> None:
    """Adam's steps have a fixed size, so a kernel stored larger, with a smaller gain, learns more slowly."""
    tensors = load_file(hf_hub_download(form.repository, "model.safetensors"))
    for layer in network.layers:
        if not isinstance(layer, FoldedConv):
            continue
        conv, _, norm = layer.source.partition("-")
        kernel = tensors[f"{conv}.weight"].transpose((2, 3, 1, 0) if layer.filters else (2, 3, 0, 1))
        if norm:
            norm = f"{conv.rpartition('.')[0]}.{norm}".lstrip(".")
            gain = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + form.batch_norm_epsilon)
            bias = tensors[f"{norm}.bias"] - gain * tensors[f"{norm}.running_mean"]
        else:
            bias = tensors[f"{conv}.bias"]
            gain = np.ones_like(bias)
        if conv == "conv_stem":  # takes over ImageNet's normalization, so that the input has one scale
            bias = bias + gain * np.einsum("hwio,i->o", kernel, (128 - IMAGENET_MEAN) / IMAGENET_DEVIATION)
            kernel = kernel * (128 / IMAGENET_DEVIATION)[:, None]
        layer.kernel.assign(kernel / learning_rate_share)
        layer.gain.assign(gain * learning_rate_share)
        layer.bias.assign(bias)

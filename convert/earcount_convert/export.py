"""A checkpoint as a full-integer TFLite graph that takes pictures of any size."""

import tempfile
from collections.abc import Iterable

import keras
import numpy as np
import tensorflow as tf

from earcount.arrays import Image
from earcount_training.backbone import Tensor
from earcount_training.checkpoint import Checkpoint, assign
from earcount_training.network import build_network

# Eight bits go further over the range that matters. A ReLU6 cuts it, as that fuses with the convolution before it.
LOGIT_RANGE = (-4.5, 3.5)
LOG_SIDE_RANGE = (-1.5, 3.3)


def _doubled(x: Tensor) -> Tensor:
    """Nearest-neighbour upsampling without a size in the graph, so that XNNPACK takes it at any input size."""
    return keras.layers.Lambda(
        lambda level: tf.nn.depth_to_space(tf.concat([level] * 4, axis=-1), 2),
        output_shape=(None, None, x.shape[-1]),
    )(x)


def _bounded(network: keras.Model, name: str, low: float, high: float) -> Tensor:
    head = network.get_layer(name)
    kernel, bias = head.get_weights()
    gain = 6 / (high - low)
    bounded = keras.layers.Conv2D(head.filters, 1, activation="relu6")
    output = bounded(head.input)
    bounded.set_weights([kernel * gain, (bias - low) * gain])
    # A depthwise convolution undoes the gain; the converter would move a plain product through the ReLU6.
    restore = keras.layers.DepthwiseConv2D(1)
    output = restore(output)
    restore.set_weights([np.full((1, 1, head.filters, 1), 1 / gain), np.full(head.filters, low)])
    return output


def int8_graph(checkpoint: Checkpoint, calibration_rgb: Iterable[Image]) -> bytes:
    network = build_network(checkpoint.recipe.backbone, _doubled)
    assign(network.weights, checkpoint.weights)
    score = keras.ops.sigmoid(_bounded(network, "score", *LOGIT_RANGE))
    deployed = keras.Model(network.input, {"score": score, "log_sides": _bounded(network, "sides", *LOG_SIDE_RANGE)})

    with tempfile.TemporaryDirectory() as folder:
        deployed.export(folder, input_signature=[tf.TensorSpec((1, None, None, 3), name="rgb")], verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, signature_keys=["serving_default"])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([rgb[None].astype(np.float32)] for rgb in calibration_rgb)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = tf.uint8
        converter.inference_output_type = tf.int8
        return bytes(converter.convert())

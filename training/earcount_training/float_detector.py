"""A checkpoint as a detector that runs in Keras."""

import keras
import numpy as np

from earcount.arrays import Floats, Image
from earcount.detector.detector import Detector
from earcount.detector.model_file import ModelCard
from earcount_training.checkpoint import Checkpoint, assign
from earcount_training.network import build_network

UNCALIBRATED_MIN_SCORE = 0.35  # conversion chooses the real one


def float_detector(checkpoint: Checkpoint) -> Detector:
    network = build_network(checkpoint.recipe.backbone)
    assign(network.weights, checkpoint.weights)
    network.jit_compile = False

    def run(rgb: Image) -> tuple[Floats, Floats]:
        cells = network.predict_on_batch(rgb[None].astype(np.float32))[0]
        return keras.ops.convert_to_numpy(keras.ops.sigmoid(cells[..., 0])), cells[..., 1:]

    return Detector(run, ModelCard(UNCALIBRATED_MIN_SCORE, checkpoint.recipe.ear_px))

"""Quantize a checkpoint, choose its threshold, and compare it with the float model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from earcount.arrays import Image
from earcount.detector.detector import Detector
from earcount.detector.litert import LiteRtNetwork
from earcount.detector.model_file import with_card
from earcount.errors import InputError
from earcount.labels.photo import LabelledPhoto
from earcount_convert.export import int8_graph
from earcount_training.checkpoint import Checkpoint
from earcount_training.data import TrainingSet, load_training_set
from earcount_training.evaluate import match_photos
from earcount_training.float_detector import float_detector
from earcount_training.recipe import Recipe
from earcount_training.samples import sample
from earcount_training.scoring import Scores, score_photos, unbiased_min_score


@dataclass(frozen=True, slots=True)
class Conversion:
    content: bytes
    min_score: float
    float_scores: Scores
    int8_scores: Scores

    def fault(self, max_drop: float) -> str | None:
        for measure in ("ap50", "count_accuracy"):
            drop = getattr(self.float_scores, measure) - getattr(self.int8_scores, measure)
            if drop > max_drop:
                return f"int8 loses {drop:.3f} of {measure}, more than the limit of {max_drop}"
        return None


def _calibration_crops(photos: TrainingSet, recipe: Recipe, crops: int) -> Iterator[Image]:
    rng = np.random.default_rng(recipe.seed)
    return (cv2.cvtColor(sample(photos, recipe, rng)[0], cv2.COLOR_BGR2RGB) for _ in range(crops))


def _at_unbiased_threshold(detector: Detector, val: list[LabelledPhoto]) -> tuple[float, Scores]:
    matched = match_photos(detector, val)
    min_score = unbiased_min_score(matched)
    if min_score is None:
        raise InputError("The model finds no ear in the validation photos. Train for longer, or with backbone lite0.")
    return min_score, score_photos(matched, min_score)


def convert(checkpoint: Checkpoint, data: Path, val: list[LabelledPhoto], calibration_crops: int) -> Conversion:
    if not any(len(photo.xyxy) for photo in val):
        raise InputError("The validation photos hold no labelled ear, so no threshold can be chosen on them.")
    recipe = checkpoint.recipe
    real_sources = [source for source in recipe.sources if source.kind != "drawn"] or recipe.sources
    photos = load_training_set(recipe.model_copy(update={"sources": real_sources}), data)
    graph = int8_graph(checkpoint, _calibration_crops(photos, recipe, calibration_crops))
    in_float = float_detector(checkpoint)
    _, float_scores = _at_unbiased_threshold(in_float, val)
    min_score, int8_scores = _at_unbiased_threshold(Detector(LiteRtNetwork(graph), in_float.card), val)
    return Conversion(
        with_card(graph, replace(in_float.card, min_score=min_score)), min_score, float_scores, int8_scores
    )

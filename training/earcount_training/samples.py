"""Crops at the network's scale, with their boxes. A step's batch depends on the seed and the step alone."""

import math

import cv2
import numpy as np

from earcount.arrays import Floats, Image
from earcount.boxes import areas, clipped
from earcount.detector.detector import PADDING_GREY
from earcount_training.augment import degraded, relit
from earcount_training.data import Example, TrainingSet
from earcount_training.recipe import Recipe

EAR, UNSURE = 1, -1  # the fifth column of a target; 0 is padding
MIN_VISIBLE_SHARE = 0.3
MIN_SIDE_PX = 4


def _zoom(example: Example, photo_px: int, recipe: Recipe, rng: np.random.Generator) -> float:
    """Mostly near the network's scale, but now and then far off it, so that box sizes can tell a photo's scale."""
    if example.ear_px is None:
        return recipe.crop_px / photo_px * math.exp(rng.uniform(-0.3, 1.4))
    spread = rng.uniform(-0.9, 1.3) if rng.random() < 0.12 else rng.normal(0, 0.22)
    return min(recipe.ear_px / example.ear_px * math.exp(spread), 3)


def _crop(example: Example, size_wh: tuple[int, int], recipe: Recipe, rng: np.random.Generator) -> tuple[Image, Floats]:
    photo = example.load()
    photo_wh = np.array(photo.shape[1::-1])
    zoom = _zoom(example, photo_wh.min(), recipe, rng) * np.exp(rng.normal(0, 0.06) * np.array([1, -1]))
    cut_wh = np.clip(np.divide(size_wh, zoom).round().astype(int), 1, photo_wh)
    left, top = rng.integers(0, photo_wh - cut_wh + 1)
    width, height = np.clip((cut_wh * zoom).round().astype(int), 1, size_wh).tolist()
    smoothing = cv2.INTER_AREA if zoom[0] < 0.5 or (zoom[0] < 1 and rng.random() < 0.5) else cv2.INTER_LINEAR
    image = cv2.resize(photo[top : top + cut_wh[1], left : left + cut_wh[0]], (width, height), interpolation=smoothing)

    whole = (np.concatenate([example.xyxy, example.unsure_xyxy]) - (left, top) * 2) * np.tile(
        (width, height) / cut_wh, 2
    )
    xyxy = clipped(whole, (0, 0, width, height))
    plain = (areas(xyxy) >= MIN_VISIBLE_SHARE * areas(whole)) & ((xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) >= MIN_SIDE_PX)
    kind = np.where(plain & (np.arange(len(xyxy)) < len(example.xyxy)), EAR, UNSURE)
    padding = ((0, size_wh[1] - height), (0, size_wh[0] - width), (0, 0))
    image = np.pad(relit(image, rng), padding, constant_values=PADDING_GREY)
    return image, np.column_stack([xyxy, kind])[areas(xyxy) > 0]


def sample(training_set: TrainingSet, recipe: Recipe, rng: np.random.Generator) -> tuple[Image, Floats]:
    """One BGR crop, sometimes of two photos side by side, and its rows of x1, y1, x2, y2 and kind."""
    side = recipe.crop_px
    seam = int(side * rng.uniform(0.3, 0.7)) if rng.random() < 0.3 else side
    image, targets = _crop(training_set.draw(rng), (seam, side), recipe, rng)
    if seam < side:
        other, other_targets = _crop(training_set.draw(rng), (side - seam, side), recipe, rng)
        image, targets = np.hstack([image, other]), np.vstack([targets, other_targets + (seam, 0, seam, 0, 0)])
    for _ in range(rng.integers(4)):
        image = cv2.rotate(image, cv2.ROTATE_90_CLOCKWISE)
        targets = targets[:, [3, 0, 1, 2, 4]] * (-1, 1, -1, 1, 1) + (side, 0, side, 0, 0)
    if rng.random() < 0.5:
        image, targets = cv2.transpose(image), targets[:, [1, 0, 3, 2, 4]]
    return degraded(image, rng), targets


def batch(training_set: TrainingSet, recipe: Recipe, step: int) -> tuple[Floats, Floats]:
    rng = np.random.default_rng([recipe.seed, step])
    samples = [sample(training_set, recipe, rng) for _ in range(recipe.batch)]
    rows = 16 * (1 + max(len(targets) for _, targets in samples) // 16)
    rgb = np.stack([cv2.cvtColor(image, cv2.COLOR_BGR2RGB) for image, _ in samples])
    padded = np.stack([np.pad(targets, ((0, rows - len(targets)), (0, 0))) for _, targets in samples])
    return rgb.astype(np.float32), padded.astype(np.float32)

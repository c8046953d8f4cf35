"""The photos that a recipe trains on, and how often each is drawn."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np

from earcount.arrays import Floats, Image
from earcount.boxes import sizes
from earcount.errors import InputError
from earcount.labels import read_labels
from earcount.photo_files import find_photos, read_photo
from earcount_sim.canopy import Canopy
from earcount_sim.view import View
from earcount_training.recipe import Recipe, Source

CACHED_PHOTOS = 2000
FEW_EARS = 5  # too few to take a photo's scale from
DRAWN_PX = 1024
MASKED_EAR_PX = (35, 90)  # a few blobs are a poor guide to the scale, so it is held to this range


def _no_boxes() -> Floats:
    return np.zeros((0, 4), np.float32)


@dataclass(frozen=True, slots=True)
class Example:
    load: Callable[[], Image]
    site: str
    ear_px: float | None = None  # None where there is no ear to tell the scale by
    xyxy: Floats = field(default_factory=_no_boxes)
    unsure_xyxy: Floats = field(default_factory=_no_boxes)  # ears that cannot be told apart: neither right nor wrong


@dataclass(frozen=True, slots=True)
class TrainingSet:
    examples: list[Example]
    cumulative_chance: Floats

    def draw(self, rng: np.random.Generator) -> Example:
        return self.examples[int(np.searchsorted(self.cumulative_chance, rng.random() * self.cumulative_chance[-1]))]


@lru_cache(CACHED_PHOTOS)
def _cached_photo(path: Path) -> Image:
    return read_photo(path).bgr


def _with_boxes(folder: Path) -> list[Example]:
    photos = read_labels(folder)
    every_size = np.concatenate([sizes(photo.xyxy) for photo in photos])
    if not len(every_size):
        raise InputError(f"{folder}: the labels hold no ear. Give photos without ears the kind `no_ears`.")
    usual_px = float(np.median(every_size))
    examples = []
    for photo in photos:
        own_px = float(np.median(sizes(photo.xyxy))) if len(photo.xyxy) >= FEW_EARS else usual_px
        examples.append(Example(partial(_cached_photo, photo.path), photo.site, own_px, photo.xyxy))
    return examples


def boxes_from_mask(mask: Image) -> tuple[Floats, Floats]:
    """Boxes of the blobs that are shaped like one ear, and of the rest: clumps and scraps."""
    blobs = [blob for blob in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0] if len(blob) > 8]
    if not blobs:
        return _no_boxes(), _no_boxes()
    xyxy = np.array([cv2.boundingRect(blob) for blob in blobs], np.float32)
    xyxy[:, 2:] += xyxy[:, :2]
    area = np.array([cv2.contourArea(blob) for blob in blobs])
    solid = area > 0.74 * np.array([cv2.contourArea(cv2.convexHull(blob)) for blob in blobs])
    width = np.array([min(cv2.minAreaRect(blob)[1]) for blob in blobs])
    if not solid.any():
        return _no_boxes(), xyxy
    usual_area, usual_width = (np.percentile(values[solid], 65) for values in (area, width))
    single = solid & (area > 0.3 * usual_area) & (width < 1.5 * usual_width)
    return xyxy[single], xyxy[~single]


def _with_masks(folder: Path, masks: Path) -> list[Example]:
    examples = []
    for path in find_photos(folder):
        xyxy, unsure = boxes_from_mask(read_photo(masks / f"{path.stem}.png").bgr.max(axis=2))
        ear_px = float(np.median(sizes(xyxy)).clip(*MASKED_EAR_PX)) if len(xyxy) else None
        site = "ears" if len(xyxy) + len(unsure) else "no ears"
        examples.append(Example(partial(_cached_photo, path), site, ear_px, xyxy, unsure))
    return examples


def _drawn(photos: int) -> list[Example]:
    """Seeds start at 1000, apart from those of the demo and the benchmarks."""
    examples = []
    for seed in range(1000, 1000 + photos):
        canopy = Canopy(np.array([[-0.4, -0.4], [0.4, 0.4]]), seed, (np.random.default_rng(seed).uniform(300, 800),))
        view = View(0, 0, 0, 1.8, 3600, (DRAWN_PX, DRAWN_PX))
        xyxy = canopy.boxes(view).astype(np.float32)
        examples.append(Example(cache(partial(canopy.render, view)), "drawn", float(np.median(sizes(xyxy))), xyxy))
    return examples


def _examples(source: Source, data: Path) -> list[Example]:
    match source.kind:
        case "boxes":
            return _with_boxes(data / source.folder)
        case "masks":
            return _with_masks(data / source.folder, data / source.masks)
        case "no_ears":
            return [Example(partial(_cached_photo, path), "no_ears") for path in find_photos(data / source.folder)]
        case "drawn":
            return _drawn(source.photos)


def load_training_set(recipe: Recipe, data: Path) -> TrainingSet:
    """Within a source, each site is drawn in proportion to the square root of its size."""
    examples, chances = [], []
    for source in recipe.sources:
        found = _examples(source, data)
        site_sizes = Counter(example.site for example in found)
        weights = np.array([1 / math.sqrt(site_sizes[example.site]) for example in found])
        examples += found
        chances.append(weights / weights.sum() * source.share)
    return TrainingSet(examples, np.cumsum(np.concatenate(chances)))

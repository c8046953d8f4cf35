"""The detector, for a picture of any size whose scale is known."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from earcount.arrays import Floats, Image
from earcount.boxes import Detections, areas, clipped, cut_axes
from earcount.detector.decoding import decode
from earcount.detector.litert import LiteRtNetwork
from earcount.detector.model_file import SHIPPED_MODEL, ModelCard, ModelFile, read_model
from earcount.detector.tiles import BLOCK_PX, STRIDE_PX, spans

LARGEST_TILE_PX = (1024, 1536)  # rows and columns; it bounds the memory
MAX_STRETCH = 0.13  # to whole blocks; beyond it the picture is padded
PADDING_GREY = 128


class Network(Protocol):
    def __call__(self, rgb: Image) -> tuple[Floats, Floats]:
        """Per cell: a score, and the logarithms of the distances in cells to the left, top, right and bottom."""


def resized(image: Image, size_wh: tuple[int, int]) -> Image:
    """As sharp as area resampling and several times faster: exact halvings, then one linear step."""
    while image.shape[1] >= 2 * size_wh[0] and image.shape[0] >= 2 * size_wh[1]:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image, (columns, rows))
    return cv2.resize(image, size_wh)


def _fitted(length_px: float) -> int:
    whole_blocks = int(length_px / BLOCK_PX + 0.3) * BLOCK_PX  # leaning to the smaller, which is quicker
    return whole_blocks if abs(whole_blocks / length_px - 1) <= MAX_STRETCH else max(round(length_px), 1)


@dataclass(frozen=True, slots=True)
class Detector:
    network: Network
    card: ModelCard

    def with_min_score(self, min_score: float | None) -> "Detector":
        return self if min_score is None else replace(self, card=replace(self.card, min_score=min_score))

    def detect(self, bgr: Image, ear_px: float, min_score: float) -> Detections:
        """Ears in a picture whose median ear is about `ear_px` in size."""
        rows, columns = bgr.shape[:2]
        width, height = (_fitted(side * self.card.ear_px / ear_px) for side in (columns, rows))
        rgb = cv2.cvtColor(resized(bgr, (width, height)), cv2.COLOR_BGR2RGB)
        if height % BLOCK_PX or width % BLOCK_PX:
            rgb = np.pad(rgb, ((0, -height % BLOCK_PX), (0, -width % BLOCK_PX), (0, 0)), constant_values=PADDING_GREY)
        found = decode(*self._maps(rgb), min_score, self.card.nms_iou).scaled(columns / width, rows / height)
        xyxy = clipped(found.xyxy, (0, 0, columns, rows))
        # Labellers pass over slivers at the picture's edge, so a cut ear's score falls with how little of it shows.
        shown_px = np.where(cut_axes(xyxy, np.array([columns, rows]), ear_px), xyxy[:, 2:] - xyxy[:, :2], ear_px)
        score = found.score * np.minimum(shown_px.min(axis=1) / ear_px, 1)
        return Detections(xyxy.astype(np.float32), score.astype(np.float32))[(areas(xyxy) > 0) & (score >= min_score)]

    def _maps(self, rgb: Image) -> tuple[Floats, Floats]:
        """Tiles are joined before any box is decoded, so a seam can neither cut an ear nor double it."""
        score = np.empty((rgb.shape[0] // STRIDE_PX, rgb.shape[1] // STRIDE_PX), np.float32)
        log_sides = np.empty((*score.shape, 4), np.float32)
        for y, x in product(*map(spans, rgb.shape[:2], LARGEST_TILE_PX)):
            for whole, tile in zip((score, log_sides), self.network(rgb[y.pixels, x.pixels]), strict=True):
                whole[y.core_cells, x.core_cells] = tile[y.core_cells_in_tile, x.core_cells_in_tile]
        return score, log_sides


def detector_of(model: ModelFile, threads: int | None = None) -> Detector:
    return Detector(LiteRtNetwork(model.content, threads), model.card)


def load_detector(path: Path = SHIPPED_MODEL) -> Detector:
    return detector_of(read_model(path))

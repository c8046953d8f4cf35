"""The count of one photo."""

from dataclasses import dataclass

import numpy as np

from earcount.boxes import Detections, centred_inside
from earcount.detector.detector import Detector
from earcount.detector.scale import detect_at_any_scale
from earcount.photo_files import Photo


@dataclass(frozen=True, slots=True)
class PhotoCount:
    ears: Detections
    area_m2: float | None
    ears_per_m2: float | None
    why_null: str | None = None


def count_photo(detector: Detector, photo: Photo, mm_per_px: float | None = None) -> PhotoCount:
    min_score = detector.card.min_score
    ears = detect_at_any_scale(detector, photo.bgr, min_score).found.above(min_score)
    if mm_per_px is None:
        return PhotoCount(ears, None, None, "no scale: give --mm-per-px")
    if not photo.opaque_px:
        return PhotoCount(ears, None, None, "the photo is wholly transparent")
    area_m2 = photo.opaque_px * (mm_per_px / 1000) ** 2
    size_wh = np.array(photo.bgr.shape[1::-1])
    return PhotoCount(ears, area_m2, int(centred_inside(ears.xyxy, size_wh).sum()) / area_m2)

"""Running a model over labelled photos, by the code that counts users' photos."""

from collections.abc import Iterable
from pathlib import Path

from earcount.detector.detector import Detector, load_detector
from earcount.detector.scale import detect_at_any_scale
from earcount.labels.photo import LabelledPhoto
from earcount.photo_files import read_photo
from earcount_training.scoring import Matched, match

LOWEST_SCORE = 0.03  # where the precision-recall curve ends


def load_any_detector(path: Path) -> Detector:
    if path.suffix != ".npz":
        return load_detector(path)
    from earcount_training.checkpoint import load_checkpoint  # a TFLite file is scored without the extra
    from earcount_training.float_detector import float_detector

    return float_detector(load_checkpoint(path))


def match_photos(detector: Detector, photos: Iterable[LabelledPhoto]) -> list[Matched]:
    floor = min(LOWEST_SCORE, detector.card.min_score)
    return [
        match(detect_at_any_scale(detector, read_photo(photo.path).bgr, floor).found, photo.xyxy) for photo in photos
    ]

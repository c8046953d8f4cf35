"""How well detections agree with labels."""

from dataclasses import dataclass

import numpy as np

from earcount.arrays import Floats, Mask
from earcount.boxes import Detections, ious

MATCH_IOU = 0.5


@dataclass(frozen=True, slots=True)
class Matched:
    """One photo's detections, each marked right or wrong."""

    score: Floats
    right: Mask
    labelled: int


@dataclass(frozen=True, slots=True)
class Scores:
    """A measure that these photos cannot give, such as R² of one photo, is None."""

    photos: int
    labelled: int
    counted: int
    ap50: float | None
    p: float | None  # the paper's P: the share of the labelled ears that were found
    o: float | None  # the paper's O: the share of the detections that were false
    count_accuracy: float | None  # 1 - sum of absolute errors / labelled
    mae: float
    rmse: float
    r2: float | None
    bias: float  # ears a photo, counted minus labelled


def match(found: Detections, labels_xyxy: Floats) -> Matched:
    """The surest detection takes the best label that is still free."""
    found = found[np.argsort(-found.score, kind="stable")]
    overlap = ious(found.xyxy, labels_xyxy)
    right = np.zeros(len(found), bool)
    for index in np.flatnonzero((overlap >= MATCH_IOU).any(axis=1)):
        label = overlap[index].argmax()
        if overlap[index, label] >= MATCH_IOU:
            right[index], overlap[:, label] = True, 0
    return Matched(found.score, right, len(labels_xyxy))


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _complement(share: float | None) -> float | None:
    return None if share is None else 1 - share


def average_precision(photos: list[Matched]) -> float | None:
    """The area under the precision envelope, at every recall. Detections with equal scores enter together."""
    _, level = np.unique(-np.concatenate([photo.score for photo in photos]), return_inverse=True)
    hits = np.bincount(level, np.concatenate([photo.right for photo in photos]))
    precision = np.cumsum(hits) / np.cumsum(np.bincount(level))
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return _ratio((envelope * hits).sum(), sum(photo.labelled for photo in photos))


def score_photos(photos: list[Matched], min_score: float) -> Scores:
    labelled = np.array([photo.labelled for photo in photos])
    counted = np.array([(photo.score >= min_score).sum() for photo in photos])
    right = sum(int(photo.right[photo.score >= min_score].sum()) for photo in photos)
    error = counted - labelled
    return Scores(
        photos=len(photos),
        labelled=int(labelled.sum()),
        counted=int(counted.sum()),
        ap50=average_precision(photos),
        p=_ratio(right, labelled.sum()),
        o=_complement(_ratio(right, counted.sum())),
        count_accuracy=_complement(_ratio(np.abs(error).sum(), labelled.sum())),
        mae=float(np.abs(error).mean()),
        rmse=float(np.sqrt((error**2).mean())),
        r2=_complement(_ratio((error**2).mean(), labelled.var())),
        bias=float(error.mean()),
    )


def unbiased_min_score(photos: list[Matched]) -> float | None:
    """The threshold at which the count comes nearest to the number of labels."""
    levels, counts = np.unique(np.concatenate([photo.score for photo in photos]), return_counts=True)
    if not len(levels):
        return None
    at_or_above = np.cumsum(counts[::-1])[::-1]
    return float(levels[np.abs(at_or_above - sum(photo.labelled for photo in photos)).argmin()])

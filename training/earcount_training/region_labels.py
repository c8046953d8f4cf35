"""The class of each region, from the boxes of a labelled photo."""

import numpy as np

from earcount.arrays import Floats, Indices
from earcount.boxes import centres
from earcount.kmeans_cnn.regions import CLASSES
from earcount.kmeans_cnn.segmentation import Segmented


def _owners(stages: Segmented, xyxy: Floats) -> Indices:
    """For each box, the region that covers most of its middle, numbered from 1; or 0."""
    reach = (xyxy[:, 2:] - xyxy[:, :2]) / 4 + 1
    windows = np.hstack([centres(xyxy) - reach, centres(xyxy) + reach]).round().astype(int).clip(min=0)
    covers = (np.bincount(stages.regions[y1:y2, x1:x2].ravel(), minlength=2)[1:] for x1, y1, x2, y2 in windows)
    return np.array([cover.argmax() + 1 if cover.any() else 0 for cover in covers], np.intp)


def region_classes(stages: Segmented, xyxy: Floats) -> Indices:
    """Each labelled ear belongs to one region at most. More than three count as three."""
    return np.bincount(_owners(stages, xyxy), minlength=len(stages.xyxy) + 1)[1:].clip(max=len(CLASSES) - 1)

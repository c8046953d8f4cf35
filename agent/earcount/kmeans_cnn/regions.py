"""The picture of a region that the CNN is shown."""

import cv2
import numpy as np

from earcount.arrays import Image
from earcount.kmeans_cnn.segmentation import Segmented, by_colour, by_texture

CLASSES = ("none", "one", "two", "three")
CROP_PX = 100
CONTEXT_PX = 80
OUTLINE_BGR = (255, 0, 255)


def segmented(bgr: Image, published: bool) -> Segmented:
    return by_colour(bgr) if published else by_texture(bgr)


def crop(stages: Segmented, region: int, published: bool) -> Image:
    """As published, the region's box is stretched. Else the region is outlined in its surroundings, at one scale."""
    x1, y1, x2, y2 = stages.xyxy[region].tolist()
    if published:
        return cv2.resize(stages.filtered[y1:y2, x1:x2], (CROP_PX, CROP_PX))
    zoom = CROP_PX / CONTEXT_PX
    shift_xy = CROP_PX / 2 - zoom * np.array([x1 + x2, y1 + y2]) / 2
    placement = np.column_stack([np.eye(2) * zoom, shift_xy])
    picture = cv2.warpAffine(stages.enhanced, placement, (CROP_PX, CROP_PX), borderValue=(128, 128, 128))
    inside = (stages.regions[y1:y2, x1:x2] == region + 1).view(np.uint8)
    outline = cv2.findContours(inside, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(x1, y1))[0][0]
    return cv2.polylines(picture, [(outline * zoom + shift_xy).astype(np.int32)], True, OUTLINE_BGR)

"""Boxes drawn on a picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2

from earcount.arrays import Floats, Image
from earcount.boxes import Detections
from earcount.detector.detector import resized

MAGENTA_BGR, CYAN_BGR = (255, 0, 255), (255, 255, 0)  # no canopy has them
SNAPSHOT_PX = 960


def annotated_jpeg(bgr: Image, ears: Detections, outlines: Sequence[Floats] = (), quality: int = 85) -> bytes:
    picture = bgr.copy()
    thickness = min(max(1, round(max(picture.shape) / 700)), 4)
    for x1, y1, x2, y2 in ears.xyxy.round().astype(int).tolist():
        cv2.rectangle(picture, (x1, y1), (x2, y2), MAGENTA_BGR, thickness)
    cv2.polylines(picture, [corners.round().astype("int32") for corners in outlines], True, CYAN_BGR, 2 * thickness)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A frame and its ears, small enough to hold on to."""

    bgr: Image
    ears: Detections

    def jpeg(self) -> bytes:
        return annotated_jpeg(self.bgr, self.ears)


def snapshot(bgr: Image, ears: Detections) -> Snapshot:
    factor = min(SNAPSHOT_PX / max(bgr.shape), 1)
    width, height = (max(round(side * factor), 1) for side in bgr.shape[1::-1])
    return Snapshot(resized(bgr, (width, height)), ears.scaled(factor, factor))

"""Boxes drawn on a picture."""

from dataclasses import dataclass

import cv2

from earcount.arrays import Image
from earcount.boxes import Detections
from earcount.detector.detector import resized

MAGENTA_BGR = (255, 0, 255)  # no canopy has it
SNAPSHOT_PX = 960


def annotated_jpeg(bgr: Image, ears: Detections) -> bytes:
    picture = bgr.copy()
    thickness = min(max(1, round(max(picture.shape) / 700)), 4)
    for x1, y1, x2, y2 in ears.xyxy.round().astype(int).tolist():
        cv2.rectangle(picture, (x1, y1), (x2, y2), MAGENTA_BGR, thickness)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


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

"""Boxes drawn on a picture."""

import cv2

from earcount.arrays import Image
from earcount.boxes import Detections

MAGENTA_BGR = (255, 0, 255)  # no canopy has it


def annotated_jpeg(bgr: Image, ears: Detections, longest_px: int | None = None) -> bytes:
    zoom = min(1.0, longest_px / max(bgr.shape)) if longest_px else 1.0
    picture = cv2.resize(bgr, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    thickness = min(max(1, round(max(picture.shape) / 700)), 4)
    for x1, y1, x2, y2 in (ears.xyxy * zoom).round().astype(int).tolist():
        cv2.rectangle(picture, (x1, y1), (x2, y2), MAGENTA_BGR, thickness)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()

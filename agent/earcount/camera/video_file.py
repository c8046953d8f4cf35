"""A video file, of which no frame is dropped."""

from collections.abc import Iterator
from pathlib import Path
from threading import Event

import cv2

from earcount.camera.frame import Frame
from earcount.errors import InputError

ASSUMED_FPS = 30.0
MAX_BAD_READS = 100  # in a row; decoding goes on past a shorter stretch of damage
MIN_READ_SHARE = 0.97  # many containers only estimate their number of frames


class VideoFile:
    def __init__(self, path: Path, stop: Event) -> None:
        self.frames_read = 0
        self.fault: str | None = None
        self._stop = stop
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        readable, self._first = self._capture.read()
        if not readable:
            raise InputError(f"{path}: not a video, or one that is cut short or damaged. Copy it again.")

    def frames(self) -> Iterator[Frame]:
        capture, bgr, bad_reads, time_s = self._capture, self._first, 0, -1.0
        stated_frames, fps = capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)
        period_s = 1 / (fps if fps > 0 else ASSUMED_FPS)
        while bad_reads < MAX_BAD_READS:
            if self._stop.is_set():
                self.fault = "interrupted"
                return
            if bgr is None:
                bad_reads += 1
            else:
                stamp_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                time_s, bad_reads = stamp_s if stamp_s > time_s else time_s + period_s, 0
                self.frames_read += 1
                yield Frame(self.frames_read - 1, time_s, bgr)
            _, bgr = capture.read()
        # With a variable frame rate the stated number is far off, but the last frame's time still fits it.
        if max(self.frames_read, time_s / period_s + 1) < MIN_READ_SHARE * stated_frames - 1:
            self.fault = "video_cut_short"

    def close(self) -> None:
        self._capture.release()

"""One frame of a video or a camera, and where frames come from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np

from earcount.arrays import Floats, Image


@dataclass(frozen=True)
class Frame:
    index: int  # among all that the camera took, dropped ones too
    time_s: float  # from the start of a file; on the monotonic clock for a live source
    bgr: Image

    @cached_property
    def grey(self) -> Image:
        return cv2.cvtColor(self.bgr, cv2.COLOR_BGR2GRAY)

    @property
    def size_wh(self) -> Floats:
        return np.array(self.bgr.shape[1::-1], float)


class Source(Protocol):
    frames_read: int
    fault: str | None  # the flag for what is wrong with it now

    def frames(self) -> Iterator[Frame]:
        """Until the source ends or the run is stopped."""

    def close(self) -> None: ...

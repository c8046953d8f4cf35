"""A Jetson's CSI camera. PyPI's OpenCV has no GStreamer, so frames come through a pipe."""

import subprocess
from threading import Timer

import cv2
import numpy as np

from earcount.arrays import Image

READ_TIMEOUT_S = 5.0


class CsiCapture:
    def __init__(self, sensor: int, resolution_wh: tuple[int, int]) -> None:
        width, height = resolution_wh
        self._shape = (height, width, 4)
        pipeline = (
            f"nvarguscamerasrc sensor-id={sensor}"
            f" ! video/x-raw(memory:NVMM),width={width},height={height},framerate=30/1"
            " ! nvvidconv ! video/x-raw,format=BGRx ! filesink location=/dev/fd/3"
        )
        # Argus prints its status on standard output, so the pixels get a descriptor of their own.
        command = ["sh", "-c", 'exec gst-launch-1.0 -q "$@" 3>&1 >/dev/null', "sh", *pipeline.split()]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL)

    def read(self) -> tuple[bool, Image | None]:
        assert self._process.stdout
        size = int(np.prod(self._shape))
        timeout = Timer(READ_TIMEOUT_S, self._process.kill)
        timeout.start()
        pixels = self._process.stdout.read(size)
        timeout.cancel()
        if len(pixels) < size:
            return False, None
        return True, cv2.cvtColor(np.frombuffer(pixels, np.uint8).reshape(self._shape), cv2.COLOR_BGRA2BGR)

    def release(self) -> None:
        self._process.kill()
        self._process.communicate()

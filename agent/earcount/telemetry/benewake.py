"""Benewake's serial rangefinders: TF-Luna, TFmini and their kin."""

import re
import struct

from earcount.telemetry.readings import Range, Reading

UNIT_M = {"cm": 0.01, "mm": 0.001}
FRAME_BYTES = 9
MIN_STRENGTH = 100
FIRST_ERROR_CODE = 65532
_FRAME = re.compile(rb"(?=(\x59\x59.{7}))", re.DOTALL)  # overlapping, as the header also occurs in data


class BenewakeParser:
    def __init__(self, unit: str = "cm") -> None:
        self.messages = 0
        self._unit_m, self._rest = UNIT_M[unit], b""

    def feed(self, data: bytes, time_s: float) -> list[Reading]:
        data, used = self._rest + data, 0
        readings: list[Reading] = []
        for found in _FRAME.finditer(data):
            frame = found[1]
            if found.start() >= used and sum(frame[:-1]) % 256 == frame[-1]:
                used = found.start() + FRAME_BYTES
                self.messages += 1
                distance, strength = struct.unpack_from("<HH", frame, 2)
                if 0 < distance < FIRST_ERROR_CODE and MIN_STRENGTH <= strength < 0xFFFF:
                    readings.append(Range(time_s, distance * self._unit_m))
        self._rest = data[max(used, len(data) - FRAME_BYTES + 1) :]
        return readings

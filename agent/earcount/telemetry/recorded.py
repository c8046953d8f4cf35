"""Readings as JSON Lines, the form in which a recording keeps them beside its video."""

import json
from dataclasses import astuple
from datetime import datetime

from earcount.telemetry.readings import Attitude, Clock, Fix, Gimbal, Heading, Range, Reading, Reboot, is_position

HEADER = '["earcount telemetry", 1]\n'
SUFFIX = ".jsonl"
MAX_NUMBER = 1e8
_NUMERIC = {kind.__name__: kind for kind in (Attitude, Fix, Gimbal, Heading, Range, Reboot)}


def to_line(reading: Reading, start_s: float) -> str:
    time_s, *values = astuple(reading)
    return json.dumps([type(reading).__name__, round(time_s - start_s, 4), *values], default=datetime.isoformat) + "\n"


def from_line(line: bytes) -> Reading | None:
    """None for a line that is not a reading, as the last one is when the power went."""
    try:
        kind, time_s, *values = json.loads(line)
        if kind == "Clock":
            utc = datetime.fromisoformat(*values)
            return Clock(time_s, utc) if utc.tzinfo and 1 < utc.year < 3000 and abs(time_s) < MAX_NUMBER else None
        numbers = [time_s, *(values[:-1] if kind == "Fix" and values[-1] is None else values)]
        reading: Reading = _NUMERIC[kind](*numbers)
        sound = not isinstance(reading, Fix) or (is_position(reading.lat, reading.lon) and reading.accuracy_m > 0)
        return reading if sound and all(abs(number) < MAX_NUMBER for number in numbers) else None
    except (ValueError, TypeError, LookupError, RecursionError):
        return None

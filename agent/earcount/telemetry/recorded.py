"""Readings as JSON Lines, the form in which a recording keeps them beside its video."""

import json
import math
from dataclasses import astuple
from datetime import datetime

from earcount.telemetry.readings import Attitude, Clock, Fix, Gimbal, Heading, Range, Reading, Reboot

HEADER = '["earcount telemetry", 1]\n'
SUFFIX = ".jsonl"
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
            return Clock(float(time_s), utc) if utc.tzinfo and math.isfinite(time_s) else None
        numbers = [time_s, *(values[:-1] if kind == "Fix" and values[-1] is None else values)]
        reading: Reading = _NUMERIC[kind](*numbers)
        return reading if all(map(math.isfinite, numbers)) else None
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
        return None

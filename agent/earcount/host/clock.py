"""The wall clock, which on a board without a battery starts in 1970."""

from datetime import datetime, timezone

EARLIEST_YEAR = 2025


def utc_now() -> datetime | None:
    now = datetime.now(timezone.utc)
    return now if now.year >= EARLIEST_YEAR else None

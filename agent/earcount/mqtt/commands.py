"""Commands to the agent."""

import json
from datetime import datetime

MAX_BYTES = 2000
MAX_AGE_S = 30


def requested_seq(payload: bytes, retained: bool, now: datetime | None) -> int:
    """The `from_seq` of a `resend` command. Raises ValueError, with the reason, for anything not to be obeyed."""
    if retained:
        raise ValueError("it was retained")
    if len(payload) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES} bytes")
    try:
        command = json.loads(payload)
    except RecursionError:
        command = None
    match command:
        case {"action": "resend", "from_seq": int(from_seq)} if 0 <= from_seq < 2**62:
            pass
        case _:
            raise ValueError("it is not `resend` with a `from_seq`")
    if "time" in command and now:
        sent = datetime.fromisoformat(str(command["time"]).replace("Z", "+00:00"))
        if not sent.tzinfo or (now - sent).total_seconds() > MAX_AGE_S:
            raise ValueError("it is stale, or its time has no zone")
    return from_seq

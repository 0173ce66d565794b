"""Times as people type them, and the present."""

import re
import time
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

from egomem_ros.records import SECOND_NS
from egomem_ros.store.catalogue import END_OF_TIME
from egomem_ros.store.errors import QueryError
from egomem_ros.views.words import WALL_CLOCK_NS


def present_ns(last_ns: int) -> int:
    """Returns the time on the clock of a camera that is not running, given its last stamp."""
    return max(time.time_ns(), last_ns) if last_ns >= WALL_CLOCK_NS else last_ns


def check_time(stamp_ns: int) -> None:
    if not 0 <= stamp_ns < END_OF_TIME - SECOND_NS:
        raise QueryError("the time must lie between the years 1970 and 2262")


def read_time(text: str) -> int:
    """Reads a time: seconds on the camera's clock, or a date, which is local unless it has an offset."""
    if compact := re.fullmatch(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(\d{4}|\d{6})?", text.strip()):
        date = "-".join(compact.groups()[:3])
        raise QueryError(f"{text} may be a date or seconds: write it like {date}T14:30, or {text}.0")
    with suppress(ArithmeticError, ValueError):
        return round(Decimal(text) * SECOND_NS) if abs(float(text)) < 1e18 else END_OF_TIME
    try:
        return round(datetime.fromisoformat(text.strip().replace("Z", "+00:00")).timestamp() * 1e6) * 1000
    except ValueError:
        raise QueryError(f"{text!r} is neither seconds nor a time like 2026-05-01T14:30") from None

"""Reads the values of the page's requests. Each function raises QueryError for one that cannot be."""

import math
from collections.abc import Mapping
from typing import Any

from starlette.requests import Request

from egomem_ros.records import SECOND_NS
from egomem_ros.store.catalogue import END_OF_TIME
from egomem_ros.store.errors import QueryError
from egomem_ros.views.page.atlas import SHOWN, Bounds, Search

Values = Mapping[str, Any]
MOST_ROWS, MOST_WORDS, MOST_IDS = 200, 20, 1000
FURTHEST = 1e9  # metres


def whole(values: Values, name: str, default: int | None = None, most: int = END_OF_TIME - 1) -> int:
    given = str(values.get(name, default))
    if not (given.isascii() and given.isdigit() and len(given) < 20 and int(given) <= most):
        raise QueryError(f"{name} must be a whole number from 0 to {most}")
    return int(given)


def numbers(values: Values, name: str, count: int, most: float = FURTHEST) -> tuple[float, ...]:
    try:
        given = tuple(map(float, str(values.get(name)).split(",")))
    except ValueError:
        given = ()
    if len(given) != count or not all(math.fabs(each) <= most for each in given):
        raise QueryError(f"{name} must be {count} finite number{'s' * (count > 1)}")
    return given


def text(values: Values, name: str) -> str:
    if not isinstance(given := values.get(name), str):
        raise QueryError(f"{name} must be text")
    return given


def bounds(values: Values) -> Bounds:
    return numbers(values, "bounds", 4)


def since_ns(values: Values) -> int:
    (seconds,) = numbers({"since": 0, **values}, "since", 1, END_OF_TIME // SECOND_NS)
    return max(round(seconds * SECOND_NS), 0)


def rows(values: Values) -> slice:
    start = whole(values, "start", 0, 10**7)
    return slice(start, start + whole(values, "count", 50, MOST_ROWS))


def search(values: Values) -> Search:
    words, ids, show = values.get("words", "").split(), values.get("ids"), values.get("show", "all")
    if len(words) > MOST_WORDS or (ids and ids.count(",") >= MOST_IDS):
        raise QueryError(f"a search may have {MOST_WORDS} words and {MOST_IDS} ids")
    if show not in SHOWN:
        raise QueryError(f"show must be one of {', '.join(SHOWN)}")
    chosen = None if ids is None else tuple(whole({"id": each}, "id") for each in ids.split(",") if each)
    return Search(tuple(words), chosen, show, values.get("area", ""), since_ns(values))


async def body(request: Request, most_bytes: int) -> bytes:
    received = bytearray()
    async for chunk in request.stream():
        received += chunk
        if len(received) > most_bytes:
            raise QueryError(f"the request has more than {most_bytes >> 20} MB, which is the limit")
    return bytes(received)

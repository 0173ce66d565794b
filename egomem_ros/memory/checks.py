"""Checks what a user tells or asks the memory. Each function raises QueryError."""

from collections.abc import Sequence

import numpy as np

from egomem_ros.errors import EgomemError
from egomem_ros.geometry import Array
from egomem_ros.queries import Query
from egomem_ros.store.areas import FURTHEST
from egomem_ros.store.errors import QueryError
from egomem_ros.times import check_time
from egomem_ros.views.words import is_plain

MAX_NAME_LENGTH, MAX_TEXT_LENGTH, MAX_RESULTS = 200, 1000, 1000


def tidy_name(name: str, may_be_empty: bool = False) -> str:
    name = " ".join(name.split())
    if len(name) > MAX_NAME_LENGTH or not is_plain(name):
        raise QueryError(f"a name must be at most {MAX_NAME_LENGTH} characters of plain text")
    if not (name or may_be_empty):
        raise QueryError("the name is empty")
    return name


def checked_position(position: Array | Sequence[float]) -> Array:
    if np.shape(position) != (3,) or not (np.abs(position) < FURTHEST).all():
        raise QueryError("the position must be three finite numbers")
    return np.array(position, float)


def check_query(query: Query) -> None:
    given = sum(part is not None for part in (query.image, query.text, query.object_id))
    if given > 1 or (not given and query.near is None and query.area is None):
        raise QueryError("ask by one of an image, a text and an id, or by a point or an area alone")
    for kind, text in (("text", query.text), ("area", query.area)):
        if text is not None and not (text.strip() and len(text) <= MAX_TEXT_LENGTH and is_plain(text)):
            raise QueryError(f"the {kind} must be from 1 to {MAX_TEXT_LENGTH} characters of plain text")
    if not 1 <= query.max_results <= MAX_RESULTS:
        raise QueryError(f"max_results must be from 1 to {MAX_RESULTS}")
    if query.near is not None and not (np.shape(query.near) == (3,) and np.isfinite(query.near).all()):
        raise QueryError("the point must be three finite numbers")
    if query.near is not None and not query.radius > 0:
        raise QueryError("the radius must be more than 0")
    if query.threshold is not None and not 0 <= query.threshold <= 1:
        raise QueryError("the threshold must be from 0 to 1")
    check_time(query.as_of_ns or 0)


def checked_pixels(image: bytes | Array) -> Array:
    from egomem_ros.sensors.images import read_photo

    if isinstance(image, bytes):
        try:
            return read_photo(image)
        except EgomemError as error:
            raise QueryError(str(error)) from None
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise QueryError("the image must be RGB pixels of 8 bits, and not empty")
    return image

"""Checks what a user tells the memory. Each function raises QueryError."""

from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.store.areas import FURTHEST
from egomem_ros.store.errors import QueryError
from egomem_ros.views.words import is_plain

MAX_NAME_LENGTH = 200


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

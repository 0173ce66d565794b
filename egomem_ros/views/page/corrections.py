"""Passes on what a user tells the page to the memory's writer."""

import base64
import json
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.queries import Area, Erasure
from egomem_ros.store.errors import QueryError
from egomem_ros.views import words
from egomem_ros.views.page.entries import Entry
from egomem_ros.views.page.requests import Values, numbers, text, whole

Outcome = tuple[int | None, str]  # the object to show next, and a message


class Writer(Protocol):
    """A `Memory`, or a `Client` of the services."""

    def name(self, object_id: int, text: str) -> int: ...
    def erase(self, object_id: int) -> Erasure: ...
    def merge(self, object_id: int, other_id: int) -> int: ...
    def part(self, object_id: int, at_ns: int | None = None) -> int: ...
    def ignore(self, object_id: int, undo: bool = False) -> int: ...
    def picked_up(self, object_id: int) -> int: ...
    def put_down(self, object_id: int, position: Array) -> int: ...
    def enrol(self, name: str, photos: Sequence[bytes]) -> int | None: ...
    def name_area(self, area: Area) -> None: ...
    def remove_area(self, name: str) -> None: ...


class Corrections:
    """The writer is opened for each correction, so that a replay or the nodes can have the file at other times."""

    def __init__(self, writer: Callable[[], AbstractContextManager[Writer]]) -> None:
        self._writer, self._turn = writer, threading.Lock()

    def make(self, body: bytes) -> Entry:
        """Takes JSON with an `action` and its values. Returns a message, and the id of the object to show next."""
        try:
            values = json.loads(body)
            action = ACTIONS[values["action"]]
        except (ValueError, TypeError, KeyError, RecursionError):
            raise QueryError(f"send JSON whose action is one of {', '.join(ACTIONS)}") from None
        with self._turn, self._writer() as memory:
            object_id, message = action(memory, values)
        return {"id": object_id, "message": message}


def _name(memory: Writer, values: Values) -> Outcome:
    object_id = memory.name(whole(values, "id"), name := text(values, "name"))
    return object_id, words.named(object_id, name)


def _forget(memory: Writer, values: Values) -> Outcome:
    return None, words.erased(memory.erase(whole(values, "id")))


def _merge(memory: Writer, values: Values) -> Outcome:
    given = whole(values, "id"), whole(values, "other")
    return (object_id := memory.merge(*given)), words.merged(object_id, *given)


def _part(memory: Writer, values: Values) -> Outcome:
    return (object_id := memory.part(whole(values, "id"), whole(values, "at_ns"))), words.parted(object_id)


def _ignore(memory: Writer, values: Values) -> Outcome:
    undo = values.get("undo") is True
    return (object_id := memory.ignore(whole(values, "id"), undo)), words.ignored(object_id, undo)


def _picked_up(memory: Writer, values: Values) -> Outcome:
    return (object_id := memory.picked_up(whole(values, "id"))), words.picked_up(object_id)


def _put_down(memory: Writer, values: Values) -> Outcome:
    position = np.array(numbers(values, "position", 3))
    return (object_id := memory.put_down(whole(values, "id"), position)), words.put_down(object_id, position)


def _enrol(memory: Writer, values: Values) -> Outcome:
    """Without a photo, it withdraws the name."""
    try:
        photos = [base64.b64decode(text(values, "photo"), validate=True)] if "photo" in values else []
    except ValueError:
        raise QueryError("the photo must be in base64") from None
    object_id = memory.enrol(name := text(values, "name"), photos)
    return object_id, words.enrolled(name, len(photos), object_id)


def _name_area(memory: Writer, values: Values) -> Outcome:
    memory.name_area(Area(name := text(values, "name"), np.reshape(numbers(values, "corners", 4), (2, 2))))
    return None, words.area_named(name, removed=False)


def _remove_area(memory: Writer, values: Values) -> Outcome:
    memory.remove_area(name := text(values, "name"))
    return None, words.area_named(name, removed=True)


ACTIONS = {
    action.__name__[1:]: action
    for action in (_name, _forget, _merge, _part, _ignore, _picked_up, _put_down, _enrol, _name_area, _remove_area)
}

"""The memory as tools for agents, by the Model Context Protocol. Answers are a few short lines."""

import base64
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Annotated, Protocol

import numpy as np
from mcp.server.mcpserver import Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from egomem_ros import __version__
from egomem_ros.errors import explain
from egomem_ros.geometry import Array
from egomem_ros.queries import Answer, Change, Code, Match, Query
from egomem_ros.sensors.images import MAX_PHOTO_BYTES
from egomem_ros.settings import expand_home
from egomem_ros.store.errors import QueryError
from egomem_ros.times import read_time
from egomem_ros.views import words
from egomem_ros.views.picture import boxed_jpeg

PATIENCE = 20.0  # seconds that a text query waits for the index; clients give up on a tool after a minute or so
OTHERS = 5  # matches that are told besides the first
INSTRUCTIONS = "A robot's or a headset's memory of where things are. Positions are metres in a map."
Limit = Annotated[int, Field(ge=1, le=200, description="The most lines to return.")]


class Source(Protocol):
    """A `Finder`, or a `Client` of the services."""

    def find(self, query: Query) -> Answer: ...
    def objects(self, *, limit: int | None = None) -> list[Match]: ...
    def changes(self, since_ns: int = 0) -> list[Change]: ...


class Writer(Protocol):
    """A `Memory`, or a `Client`."""

    def name(self, object_id: int, text: str) -> int: ...
    def merge(self, object_id: int, other_id: int) -> int: ...
    def part(self, object_id: int, at_ns: int | None = None) -> int: ...
    def ignore(self, object_id: int, undo: bool = False) -> int: ...
    def picked_up(self, object_id: int) -> int: ...
    def put_down(self, object_id: int, position: Array) -> int: ...


def server(source: Source, writer: Callable[[], AbstractContextManager[Writer]]) -> MCPServer:
    """`writer` is opened only to tell the memory something, so that the nodes or a replay can write at other times."""
    tools = MCPServer("egomem", instructions=INSTRUCTIONS, version=__version__, log_level="WARNING")
    reading = tools.tool(
        annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False), structured_output=False
    )

    @reading
    def find_object(
        text: Annotated[
            str, Field(description='A name, a description or a question, such as "the mug in the kitchen".')
        ] = "",
        photo_path: Annotated[str, Field(description="An image file with the thing near its middle.")] = "",
        photo_base64: Annotated[str, Field(description="Such a file's bytes, in base64.")] = "",
        object_id: Annotated[int | None, Field(description="An id from an earlier answer.")] = None,
    ) -> list[str | Image]:
        """Says where a thing is or was last seen, with a picture in which it has a yellow box. Give one argument."""
        with _explained():
            if sum(map(bool, (text, photo_path, photo_base64, object_id is not None))) != 1:
                raise QueryError("give one of text, photo_path, photo_base64 and object_id")
            query = Query(_photo(photo_path, photo_base64), text or None, object_id, include_images=True)
            answer, deadline = source.find(query), time.monotonic() + PATIENCE
            while answer.code is Code.STILL_INDEXING and time.monotonic() < deadline:
                time.sleep(0.25)
                answer = source.find(query)
            if answer.code not in (Code.FOUND, Code.NOT_SEEN):
                raise QueryError(answer.message + "; ask again in a moment" * (answer.code is Code.STILL_INDEXING))
            others = [f"Also fits (score {each.score:.2f}): {words.describe(each)}" for each in answer.matches[1:]]
            others[OTHERS:] = [f"({len(others) - OTHERS} more fit)"] * (len(others) > OTHERS)
            goal = [words.goal_line(each) for each in answer.matches[:1] if each.goal is not None]
            pictures = [Image(data=jpeg, format="jpeg") for jpeg in map(boxed_jpeg, answer.matches[:1]) if jpeg]
            return ["\n".join([answer.message, *goal, *others]), *pictures]

    @reading
    def list_objects(limit: Limit = 20) -> str:
        """Lists the remembered objects, the last seen first."""
        with _explained():
            found = source.objects(limit=limit + 1)
        table = words.match_table(found[:limit], scores=False) if found else "no objects yet"
        return table + "\n(there are more)" * (len(found) > limit)

    @reading
    def list_changes(
        since: Annotated[str, Field(description="A local time like 2026-05-01T14:30, or the camera's seconds.")] = "",
        limit: Limit = 20,
    ) -> str:
        """Says what has appeared, moved or gone missing, from where to where. The latest change comes last."""
        with _explained():
            changes = source.changes(read_time(since) if since.strip() else 0)
        skipped = [f"({len(changes) - limit} earlier changes are left out)"] * (len(changes) > limit)
        return "\n".join([*skipped, *map(words.change_line, changes[-limit:])]) or "no changes"

    telling = tools.tool(annotations=ToolAnnotations(open_world_hint=False), structured_output=False)

    @telling
    def name_object(object_id: int, name: Annotated[str, Field(description="Empty removes the name.")]) -> str:
        """Gives an object a name, by which find_object finds it from then on."""
        with _explained(), writer() as memory:
            return words.named(memory.name(object_id, name), name)

    @telling
    def merge_objects(object_id: int, other_id: int) -> str:
        """Says that two objects are one and the same thing. part_object with the higher id undoes it."""
        with _explained(), writer() as memory:
            return words.merged(memory.merge(object_id, other_id), object_id, other_id)

    @telling
    def part_object(
        object_id: int, at: Annotated[str, Field(description="When that was seen; by default, last.")] = ""
    ) -> str:
        """Says that what was taken for an object in one of its places is another thing, and gives that its own id."""
        with _explained(), writer() as memory:
            return words.parted(memory.part(object_id, read_time(at) if at.strip() else None))

    @telling
    def ignore_object(object_id: int, undo: bool = False) -> str:
        """Leaves a piece of junk out of all answers. Nothing is erased."""
        with _explained(), writer() as memory:
            return words.ignored(memory.ignore(object_id, undo), undo)

    @telling
    def picked_up(object_id: int) -> str:
        """Says that an object has just been picked up."""
        with _explained(), writer() as memory:
            return words.picked_up(memory.picked_up(object_id))

    @telling
    def put_down(object_id: int, x: float, y: float, z: float) -> str:
        """Says where in the current map an object has just been put."""
        with _explained(), writer() as memory:
            return words.put_down(memory.put_down(object_id, position := np.array([x, y, z])), position)

    return tools


def _photo(path: str, encoded: str) -> bytes | None:
    if path:
        if not (file := expand_home(path)).is_file():
            raise QueryError(f"there is no file {path}")
        with file.open("rb") as stream:
            return stream.read(MAX_PHOTO_BYTES + 1)  # enough to be refused
    try:
        return base64.b64decode(encoded.rpartition("base64,")[2]) if encoded else None
    except ValueError:
        raise QueryError("photo_base64 is not base64") from None


@contextmanager
def _explained() -> Iterator[None]:
    """The SDK tells the agent the cause only of a ToolError."""
    try:
        yield
    except Exception as error:
        raise ToolError(explain(error)) from error

"""Asks the running memory, as `Finder` and `Memory` do a file."""

import dataclasses
import math
import queue
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np
from geometry_msgs.msg import PointStamped
from sensor_msgs.msg import CompressedImage

from egomem_ros import srv
from egomem_ros.geometry import Array
from egomem_ros.memory.checks import checked_position, tidy_name
from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.messages import fields
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.messages.queries import (
    CODES,
    area_message,
    find_request,
    read_area,
    read_change,
    read_match,
    read_past_event,
    time_message,
    unsigned,
)
from egomem_ros.nodes.ros import own_node, spinning
from egomem_ros.nodes.transport import names
from egomem_ros.queries import Answer, Area, Change, Code, Erasure, Match, PastEvent, Query
from egomem_ros.records import SECOND_NS
from egomem_ros.store import areas, enrolments
from egomem_ros.store.errors import QueryError

_HARMLESS: dict[Message, dict[str, object]] = {
    srv.FindObject: {},
    srv.ListObjects: {"max_results": 1},
    srv.ListChanges: {"since": time_message((2**31 - 1) * SECOND_NS)},
    # An empty request to these is refused, since ids start at 1 and a name is needed.
    **{kind: {} for kind in (srv.ObjectHistory, srv.NameObject, srv.ForgetObject, srv.MergeObjects, srv.PartObject)},
    **{kind: {} for kind in (srv.IgnoreObject, srv.PickedUp, srv.PutDown, srv.EnrolObject, srv.NameArea)},
    srv.ListAreas: {},
}


class Client:
    """It waits `patience` seconds for a service to appear. Without a namespace, it takes the variable ROS_NAMESPACE."""

    def __init__(self, namespace: str | None = None, patience: float = 5.0, timeout: float = 120.0) -> None:
        self._patience, self._timeout = patience, timeout
        self._clients: dict[str, Any] = {}
        self._proven: set[str] = set()  # the services that have answered
        with ExitStack() as stack:
            self.node = stack.enter_context(own_node("egomem_client", namespace))
            stack.enter_context(spinning(self.node))
            self._resources = stack.pop_all()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def find(self, query: Query, target_frame: str = "") -> Answer:
        try:
            request = find_request(query)
        except QueryError as error:
            return Answer(Code.BAD_QUERY, str(error))
        request.target_frame = target_frame
        response = self.call(srv.FindObject, names.FIND, request)
        if response.code == response.UNAVAILABLE:
            raise NodeError(response.message)
        code = next(code for code, number in CODES.items() if number == response.code)
        return Answer(
            code, response.message, *(tuple(map(read_match, getattr(response, name))) for name in Answer.LISTS)
        )

    def objects(self, *, limit: int | None = None, target_frame: str = "", ignored: bool = False) -> list[Match]:
        most = unsigned(limit or 0, 32, "the limit")
        response = self._ask(srv.ListObjects, names.LIST, max_results=most, target_frame=target_frame, ignored=ignored)
        return list(map(read_match, response.objects))

    def awaited(self) -> list[str]:
        return list(self._ask(srv.ListObjects, names.LIST, max_results=1).awaited)

    def areas(self) -> list[Area]:
        return list(map(read_area, self._ask(srv.ListAreas, names.AREAS).areas))

    def history(self, object_id: int, target_frame: str = "") -> list[PastEvent]:
        response = self._ask(srv.ObjectHistory, names.HISTORY, object_id=_id(object_id), target_frame=target_frame)
        return list(map(read_past_event, response.events))

    def changes(self, since_ns: int = 0, target_frame: str = "") -> list[Change]:
        response = self._ask(srv.ListChanges, names.CHANGES, since=time_message(since_ns), target_frame=target_frame)
        return list(map(read_change, response.changes))

    def name(self, object_id: int, text: str) -> int:
        name = tidy_name(text, may_be_empty=True)
        return int(self._ask(srv.NameObject, names.NAME, object_id=_id(object_id), name=name).object_id)

    def merge(self, object_id: int, other_id: int) -> int:
        return int(self._ask(srv.MergeObjects, names.MERGE, object_id=_id(object_id), other_id=_id(other_id)).object_id)

    def part(self, object_id: int, at_ns: int | None = None) -> int:
        return int(self._ask(srv.PartObject, names.PART, object_id=_id(object_id), stamp=_stamp(at_ns)).object_id)

    def ignore(self, object_id: int, undo: bool = False) -> int:
        return int(self._ask(srv.IgnoreObject, names.IGNORE, object_id=_id(object_id), undo=undo).object_id)

    def picked_up(self, object_id: int, at_ns: int | None = None) -> int:
        return int(self._ask(srv.PickedUp, names.PICKED_UP, object_id=_id(object_id), stamp=_stamp(at_ns)).object_id)

    def put_down(
        self, object_id: int, position: Array | Sequence[float], at_ns: int | None = None, frame_id: str = ""
    ) -> int:
        point = PointStamped(header=fields.header(0, frame_id), point=fields.point(checked_position(position)))
        response = self._ask(srv.PutDown, names.PUT_DOWN, object_id=_id(object_id), position=point, stamp=_stamp(at_ns))
        return int(response.object_id)

    def enrol(self, name: str, photos: Sequence[bytes]) -> int | None:
        files = [CompressedImage(format="jpeg", data=fields.flat("B", jpeg)) for jpeg in enrolments.shrunk(photos)]
        return self._ask(srv.EnrolObject, names.ENROL, name=tidy_name(name), photos=files).object_id or None

    def name_area(self, area: Area) -> None:
        """Its `frame_id` may be any level TF frame."""
        area = dataclasses.replace(area, name=tidy_name(area.name), corners=areas.outline(area.corners))
        self._ask(srv.NameArea, names.NAME_AREA, area=area_message(area))

    def remove_area(self, name: str) -> None:
        self._ask(srv.NameArea, names.NAME_AREA, area=area_message(Area(tidy_name(name), np.zeros((0, 2)))))

    def forget(self, object_id: int) -> int:
        return self.erase(object_id).object_id

    def erase(self, object_id: int) -> Erasure:
        response = self._ask(srv.ForgetObject, names.FORGET, object_id=_id(object_id))
        return Erasure(*(getattr(response, item.name) for item in dataclasses.fields(Erasure)))

    def call(self, kind: Message, service: str, request: Message) -> Message:
        """Returns any service's response as it is."""
        if service not in self._clients:
            self._clients[service] = self.node.create_client(kind, service, qos_profile=names.SERVICE)
        client, deadline = self._clients[service], time.monotonic() + self._patience
        while not client.service_is_ready():
            if time.monotonic() > deadline:
                raise NodeError(self._absent(service))
            time.sleep(0.01)
        # A server drops its answer to a client that it has not discovered yet, so a harmless request goes first.
        if service not in self._proven and kind in _HARMLESS:
            self._exchange(client, kind.Request(**_HARMLESS[kind]), repeat=True)
            self._proven.add(service)
        return self._exchange(client, request)

    def _exchange(self, client: Any, request: Message, repeat: bool = False) -> Message:
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for second in range(math.ceil(self._timeout)):
            if repeat or not second:
                client.call_async(request).add_done_callback(answers.put)
            with suppress(queue.Empty):
                return answers.get(timeout=1).result()
            if not client.service_is_ready():
                break
        raise NodeError(f"{self.node.resolve_service_name(client.srv_name)} did not answer")

    def _ask(self, kind: Message, service: str, /, **values: object) -> Message:
        response = self.call(kind, service, kind.Request(**values))
        if not response.success:
            raise NodeError(response.message)
        return response

    def _absent(self, service: str) -> str:
        wanted = self.node.resolve_service_name(service)
        others = [name for name, _ in self.node.get_service_names_and_types() if name.endswith(f"/{names.RECALL}")]
        spaces = {name.removesuffix(names.RECALL).rstrip("/") or "/" for name in others} - {self.node.get_namespace()}
        if spaces:
            return f"there is no service {wanted}; set ROS_NAMESPACE to {' or '.join(sorted(spaces))}"
        return f"there is no service {wanted}; start the nodes, or give --memory FILE"


def _id(object_id: int) -> int:
    return unsigned(object_id, 64, "the id")


def _stamp(at_ns: int | None) -> Message:
    """A message takes 0 for no time."""
    return time_message(0 if at_ns is None else at_ns or 1)

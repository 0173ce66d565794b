"""The services of the memory. Each takes a request and returns a response, or raises EgomemError."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from egomem_ros import srv
from egomem_ros.geometry import Array, transform
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.nodes.errors import UnknownFrameError
from egomem_ros.nodes.frames import Frames, Placed, moved
from egomem_ros.nodes.messages.fields import Message, read_point, read_time
from egomem_ros.nodes.messages.queries import (
    CODES,
    area_message,
    change_message,
    match_message,
    past_event_message,
    read_area,
    read_query,
)
from egomem_ros.nodes.outputs.objects import ObjectOutputs
from egomem_ros.queries import Answer, Area, Change, Code
from egomem_ros.sensors.messages import frame_name
from egomem_ros.store.areas import outline
from egomem_ros.store.errors import QueryError, StoreError
from egomem_ros.views import words


@dataclasses.dataclass(frozen=True)
class Services:
    memory: Memory
    finder: Finder
    frames: Frames
    outputs: ObjectOutputs

    def find(self, request: Message) -> Message:
        query = read_query(request)
        if query.near is not None:
            query = dataclasses.replace(query, near=self._in_world(query.near, request.near.header.frame_id))
        if query.object_id:
            self._flush()
        answer = self.finder.find(query)
        lists = {name: self._in_frame(getattr(answer, name), request.target_frame) for name in Answer.LISTS}
        matches = lists["matches"]
        if matches:
            self.outputs.found(matches[0].object_id)
        message = answer.message
        if answer.code is Code.FOUND:
            message = message.replace(
                words.tell(answer.matches[0], answer.alternatives), words.tell(matches[0], lists["alternatives"])
            )
        return srv.FindObject.Response(
            code=CODES[answer.code],
            message=message,
            **{name: [match_message(match, request.max_boxes) for match in each] for name, each in lists.items()},
        )

    def list_objects(self, request: Message) -> Message:
        self._flush()
        matches = self.finder.objects(limit=request.max_results or None, ignored=request.ignored)
        objects = [match_message(match) for match in self._in_frame(matches, request.target_frame)]
        awaited = self.finder.awaited()
        return srv.ListObjects.Response(
            success=True, message=f"{len(objects)} objects", objects=objects, awaited=awaited
        )

    def history(self, request: Message) -> Message:
        self._flush()
        events = self._in_frame(self.finder.history(request.object_id), request.target_frame)
        summary = ", ".join(event.kind.value for event in events[-10:])
        return srv.ObjectHistory.Response(success=True, message=summary, events=list(map(past_event_message, events)))

    def list_changes(self, request: Message) -> Message:
        self._flush()
        changes = self.finder.changes(read_time(request.since))
        latest = changes[-request.max_results :]
        events = [each for change in latest for each in (change.event, change.before, change.after) if each]
        placed = iter(self._in_frame(events, request.target_frame))
        messages = [
            change_message(
                Change(next(placed), each.name, each.label, each.before and next(placed), each.after and next(placed))
            )
            for each in latest
        ]
        return srv.ListChanges.Response(success=True, message=f"{len(changes)} changes", changes=messages)

    def name(self, request: Message) -> Message:
        object_id = self.memory.name(request.object_id, request.name)
        self.outputs.named(object_id)
        return srv.NameObject.Response(success=True, message=words.named(object_id, request.name), object_id=object_id)

    def forget(self, request: Message) -> Message:
        erasure = self.memory.erase(request.object_id)
        return srv.ForgetObject.Response(success=True, message=words.erased(erasure), **vars(erasure))

    def merge(self, request: Message) -> Message:
        object_id = self.memory.merge(*(ids := (request.object_id, request.other_id)))
        return srv.MergeObjects.Response(success=True, message=words.merged(object_id, *ids), object_id=object_id)

    def part(self, request: Message) -> Message:
        object_id = self.memory.part(request.object_id, read_time(request.stamp) or None)
        return srv.PartObject.Response(success=True, message=words.parted(object_id), object_id=object_id)

    def ignore(self, request: Message) -> Message:
        object_id = self.memory.ignore(request.object_id, request.undo)
        line = words.ignored(object_id, request.undo)
        return srv.IgnoreObject.Response(success=True, message=line, object_id=object_id)

    def picked_up(self, request: Message) -> Message:
        object_id = self.memory.picked_up(request.object_id, read_time(request.stamp) or None)
        return srv.PickedUp.Response(success=True, message=words.picked_up(object_id), object_id=object_id)

    def put_down(self, request: Message) -> Message:
        position = self._in_world(read_point(request.position.point), request.position.header.frame_id)
        object_id = self.memory.put_down(request.object_id, position, read_time(request.stamp) or None)
        return srv.PutDown.Response(success=True, message=words.put_down(object_id, position), object_id=object_id)

    def enrol(self, request: Message) -> Message:
        object_id = self.memory.enrol(request.name, [photo.data.tobytes() for photo in request.photos])
        line = words.enrolled(request.name, len(request.photos), object_id)
        return srv.EnrolObject.Response(success=True, message=line, object_id=object_id or 0)

    def name_area(self, request: Message) -> Message:
        area = read_area(request.area)
        if removed := not len(area.corners):
            self.memory.remove_area(area.name)
        else:
            corners = outline(area.corners)
            rings = [np.c_[corners, np.full(len(corners), z)] for z in area.heights or (0, 0)]
            bottom, top = self._in_world(np.array(rings), area.frame_id)
            if not np.allclose(bottom[:, 2], bottom[0, 2], atol=0.1, equal_nan=True):
                raise QueryError(f"the frame {area.frame_id} is not level")
            self.memory.name_area(Area(area.name, bottom[:, :2], area.heights and (bottom[0, 2], top[0, 2])))
        return srv.NameArea.Response(success=True, message=words.area_named(area.name, removed))

    def list_areas(self, _: Message) -> Message:
        areas = list(map(area_message, self.finder.areas()))
        return srv.ListAreas.Response(success=True, message=f"{len(areas)} areas", areas=areas)

    def _in_world(self, points: Array, frame_id: str) -> Array:
        world = self.finder.world_frame() if frame_id else ""
        return transform(self.frames.lookup(world, frame_id), points) if world else points

    def _flush(self) -> None:
        """An id that a caller has just seen on a topic must be known. A full disk does not stop the answers."""
        with suppress(StoreError):
            self.memory.flush()

    def _in_frame(self, items: Sequence[Placed], target: str) -> list[Placed]:
        """TF tells of the present alone, so what lies in the frame of an earlier map remains there."""
        target = frame_name(target)
        if not (target and items and (world := self.finder.world_frame())):
            return list(items)
        pose = self.frames.lookup(target, world)
        return [moved(item, pose, target) if item.frame_id == world else item for item in items]


def refusal(response: Message, error: Exception, line: str) -> Message:
    """Fills any service's empty response with the reason why there is no answer."""
    response.message = line
    if isinstance(response, srv.FindObject.Response):
        codes = {QueryError: response.BAD_QUERY, UnknownFrameError: response.NO_TRANSFORM}
        response.code = next((code for kind, code in codes.items() if isinstance(error, kind)), response.UNAVAILABLE)
    return response

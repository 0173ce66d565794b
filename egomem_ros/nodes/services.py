"""The services of the memory. Each takes a request and returns a response, or raises EgomemError."""

import dataclasses
from collections.abc import Sequence
from contextlib import suppress

from egomem_ros.geometry import transform
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.nodes.errors import NoTransformError
from egomem_ros.nodes.fields import Message, read_time
from egomem_ros.nodes.frames import Frames, Placed, moved
from egomem_ros.nodes.object_outputs import ObjectOutputs
from egomem_ros.nodes.query_messages import CODES, change_message, match_message, past_event_message, read_query
from egomem_ros.queries import Answer, Change, Code
from egomem_ros.sensors.messages import frame_name
from egomem_ros.srv import FindObject, ForgetObject, ListChanges, ListObjects, NameObject, ObjectHistory
from egomem_ros.store.errors import QueryError, StoreError
from egomem_ros.views.words import erased, named, tell


@dataclasses.dataclass(frozen=True)
class Services:
    memory: Memory
    finder: Finder
    frames: Frames
    outputs: ObjectOutputs

    def find(self, request: Message) -> Message:
        query = read_query(request)
        if query.near is not None and request.near.header.frame_id and (world := self.finder.world_frame()):
            near = transform(self.frames.lookup(world, request.near.header.frame_id), query.near)
            query = dataclasses.replace(query, near=near)
        if query.object_id:
            self._flush()
        answer = self.finder.find(query)
        lists = {name: self._in_frame(getattr(answer, name), request.target_frame) for name in Answer.LISTS}
        matches = lists["matches"]
        if matches:
            self.outputs.found(matches[0].object_id)
        return FindObject.Response(
            code=CODES[answer.code],
            message=tell(matches[0], lists["alternatives"])
            if matches and answer.code == Code.FOUND
            else answer.message,
            **{name: [match_message(match, request.max_boxes) for match in each] for name, each in lists.items()},
        )

    def list_objects(self, request: Message) -> Message:
        self._flush()
        matches = self._in_frame(self.finder.objects(limit=request.max_results or None), request.target_frame)
        objects = [match_message(match) for match in matches]
        return ListObjects.Response(success=True, message=f"{len(objects)} objects", objects=objects)

    def history(self, request: Message) -> Message:
        self._flush()
        events = self._in_frame(self.finder.history(request.object_id), request.target_frame)
        summary = ", ".join(event.kind.value for event in events[-10:])
        return ObjectHistory.Response(success=True, message=summary, events=list(map(past_event_message, events)))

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
        return ListChanges.Response(success=True, message=f"{len(changes)} changes", changes=messages)

    def name(self, request: Message) -> Message:
        object_id = self.memory.name(request.object_id, request.name)
        self.outputs.named(object_id)
        return NameObject.Response(success=True, message=named(object_id, request.name), object_id=object_id)

    def forget(self, request: Message) -> Message:
        erasure = self.memory.erase(request.object_id)
        return ForgetObject.Response(success=True, message=erased(erasure), **vars(erasure))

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
    if isinstance(response, FindObject.Response):
        codes = {QueryError: response.BAD_QUERY, NoTransformError: response.NO_TRANSFORM}
        response.code = next((code for kind, code in codes.items() if isinstance(error, kind)), response.UNAVAILABLE)
    return response

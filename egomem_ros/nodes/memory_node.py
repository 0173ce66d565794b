"""The memory as a node: the tracker's updates in, answers out."""

import json
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial

from rclpy.context import Context

from egomem_ros import msg, srv
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.nodes.errors import NodeError, UnknownFrameError
from egomem_ros.nodes.floor_plans import FloorPlans
from egomem_ros.nodes.frames import Frames
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.messages.updates import notice_message, read_update, recall_page
from egomem_ros.nodes.outputs.objects import ObjectOutputs
from egomem_ros.nodes.parameters import Flags
from egomem_ros.nodes.services import Services, refusal
from egomem_ros.nodes.stage import Health, RateMeter, Stage
from egomem_ros.nodes.transport import names
from egomem_ros.nodes.transport.link import Inbox, advanced, receipt
from egomem_ros.nodes.transport.pacing import Pacer
from egomem_ros.records import Notice, Recollection
from egomem_ros.store.errors import DisplacedError, QueryError

QUERY_THREADS = 3
MAX_REQUESTS = 64  # being answered or waiting; more are refused


class MemoryNode(Stage):
    NAME, GROUPS, PATIENCE = "memory_node", ("memory",), 5.0

    def __init__(self, context: Context, flags: Flags) -> None:
        super().__init__(context, flags)
        self._served: Services | None = None
        self._updates, self._queries, self._requests = RateMeter(), RateMeter(), 0
        self._askers = ThreadPoolExecutor(QUERY_THREADS, "query")
        self._showing = threading.Lock()
        self._frames, self._outputs = Frames(self.receiver, self.settings.sensors), ObjectOutputs(self)
        self._floor_plans = FloorPlans(self, self._frames)
        self._notices = self.create_publisher(msg.Notice, names.NOTICES, names.LATCHED)
        self._inbox = Inbox(self, msg.TrackUpdate, names.UPDATES, self._remember)
        self._cameras: dict[int, int] = {}  # how far each perception run has reached the memory
        self._recalled: tuple[int, Recollection] | None = None  # for a tracker run that has pages yet to fetch
        self._offer(srv.FindObject, names.FIND, Services.find)
        self._offer(srv.ListObjects, names.LIST, Services.list_objects)
        self._offer(srv.ObjectHistory, names.HISTORY, Services.history)
        self._offer(srv.ListChanges, names.CHANGES, Services.list_changes)
        self._offer(srv.NameObject, names.NAME, Services.name)
        self._offer(srv.ForgetObject, names.FORGET, Services.forget)
        self._offer(srv.MergeObjects, names.MERGE, Services.merge)
        self._offer(srv.PartObject, names.PART, Services.part)
        self._offer(srv.IgnoreObject, names.IGNORE, Services.ignore)
        self._offer(srv.PickedUp, names.PICKED_UP, Services.picked_up)
        self._offer(srv.PutDown, names.PUT_DOWN, Services.put_down)
        self._offer(srv.EnrolObject, names.ENROL, Services.enrol)
        self._offer(srv.NameArea, names.NAME_AREA, Services.name_area)
        self._offer(srv.ListAreas, names.AREAS, Services.list_areas)
        self._offer(srv.Recall, names.RECALL, self._recall, self.worker)
        self.timer(0.5, self._show)
        self.every(0.5, self._watch)

    def open(self) -> None:
        with ExitStack() as stack:
            memory = stack.enter_context(Memory(self.settings, on_notice=self._announce, on_event=self._outputs.tell))
            finder = stack.enter_context(closing(Finder(self.settings, memory.now_ns, self._floor_plans.latest)))
            for object_id in finder.named_ids():
                self._outputs.named(object_id)
            finder.warm_up_text()
            self._resources = stack.pop_all()
        trackers, self._cameras = _cursors(memory)
        self._inbox.open(trackers)
        if (word := memory.users_word()).names or word.stays:
            self._announce(word)
        self._served = Services(memory, finder, self._frames, self._outputs)
        self._askers.submit(self.guarded, finder.warm_up)

    def close(self) -> None:
        self._served = self._recalled = None
        self._inbox.close()
        askers, self._askers = self._askers, ThreadPoolExecutor(QUERY_THREADS, "query")
        askers.shutdown()
        self._resources.close()

    def health(self) -> Health:
        counts = {"file": self.settings.memory.path.resolve(), "host": socket.gethostname()}
        counts |= {"connected": bool(self._inbox.senders)} | self._inbox.values()
        warnings = [] if self._inbox.senders else ["no tracker_node is connected"]
        return Health(warnings, self._updates.values("updates") | self._queries.values("requests") | counts)

    def drained(self) -> bool:
        return not self._inbox.senders

    def _remember(self, message: Message) -> bool:
        if self._served is None or not self.active or message.envelope.run_id not in self._inbox.cursors:
            return False
        if self._served.memory.stalled:
            return False
        if message.envelope.sequence > self._inbox.cursors[message.envelope.run_id] + 1:
            return False  # the file lacks what the tracker no longer has, so the tracker will load it anew
        started_at = time.monotonic()
        self._cameras = advanced(self._cameras, message.percept.envelope)
        cursors = advanced(self._inbox.cursors, message.envelope), self._cameras
        self._served.memory.update(read_update(message), json.dumps([list(part.items()) for part in cursors]))
        self._updates.add(started_at)
        return True

    def _watch(self) -> None:
        """Tells of trouble with the disk, and follows the path when the file there is another one, or gone."""
        if self._served is None:
            if self.opened:
                self.open()
            return
        memory = self._served.memory
        self._inbox.secured = _cursors(memory)[0] if memory.stalled else None
        try:
            memory.check()
        except DisplacedError as error:
            self.complain(NodeError(f"{error}; going on with what is at that path now"))
            with suppress(DisplacedError):
                self.close()

    def _recall(self, services: Services, request: Message) -> Message:
        """Any earlier tracker is shut out from here on: its ids would collide with those of the new one."""
        if self._recalled is None or self._recalled[0] != request.run_id:
            if request.page:
                raise QueryError("begin again with page 0")
            if request.run_id not in self._inbox.cursors:
                self._inbox.open({request.run_id: 0})
            self._recalled = request.run_id, services.memory.recall()
        response = recall_page(self._recalled[1], request.page)
        response.percepts, response.described_by = receipt(0, self._cameras), services.memory.described_by
        if request.page + 1 >= response.pages:
            self._recalled = None
        return response

    def _offer(
        self,
        kind: Message,
        name: str,
        answer: Callable[[Services, Message], Message],
        pool: ThreadPoolExecutor | None = None,
    ) -> None:
        pacer = Pacer(self)

        async def serve(request: Message, response: Message) -> Message:
            async with pacer.turn():
                return await respond(request, response)

        async def respond(request: Message, response: Message) -> Message:
            started_at, services = time.monotonic(), self._served
            self._requests += 1
            try:
                if services is None:
                    raise NodeError(self.failure or "the memory is not open yet")
                if self._requests > MAX_REQUESTS:
                    raise NodeError(f"{MAX_REQUESTS} requests are waiting already")
                return await self.result_of(partial(answer, services, request), pool or self._askers)
            except (QueryError, UnknownFrameError, NodeError) as error:
                return refusal(response, error, str(error))
            except Exception as error:
                return refusal(response, error, self.complain(error))
            finally:
                self._requests -= 1
                self._queries.add(started_at)

        self.create_service(kind, name, serve, qos_profile=names.SERVICE, callback_group=self.concurrent)

    def _announce(self, notice: Notice) -> None:
        self._notices.publish(notice_message(notice))

    def _show(self) -> None:
        if self._served and self.active and self._showing.acquire(blocking=False):
            job = self._askers.submit(self.guarded, self._outputs.publish, self._served.finder)
            job.add_done_callback(lambda _: self._showing.release())


def _cursors(memory: Memory) -> tuple[dict[int, int], dict[int, int]]:
    """Returns how far the file has come with each run of the tracker, and of perception."""
    trackers, cameras = map(dict, json.loads(memory.bookmark or "[[], []]"))
    return trackers, cameras

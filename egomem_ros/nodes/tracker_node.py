"""The tracker as a node: percepts from any number of cameras in, updates for the memory and standard outputs out."""

import time
from typing import Any

from rclpy.context import Context

from egomem_ros import msg
from egomem_ros.networks.provenance import describers_differ, makers
from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.messages.percepts import read_percept
from egomem_ros.nodes.messages.updates import read_notice, read_recollection, update_message
from egomem_ros.nodes.outputs.tracks import TrackOutputs
from egomem_ros.nodes.parameters import Flags
from egomem_ros.nodes.stage import Health, RateMeter, Stage
from egomem_ros.nodes.transport import names
from egomem_ros.nodes.transport.link import Inbox, Outbox, Priority, new_run_id, read_cursors
from egomem_ros.records import Notice
from egomem_ros.srv import Recall
from egomem_ros.tracking.tracker import Tracker

RECALL_TIMEOUT = 5.0  # seconds before a request is made again
DISOWNED = 5  # receipts in a row that do not fit this run: the memory is another one, or a backup


class TrackerNode(Stage):
    NAME, GROUPS, PATIENCE = "tracker_node", ("tracker",), 4.0

    def __init__(self, context: Context, flags: Flags) -> None:
        super().__init__(context, flags)
        self._tracker: Tracker | None = None
        self._meter, self._described_by = RateMeter(), ""
        self._outputs = TrackOutputs(self)
        self._outbox = Outbox(self, msg.TrackUpdate, names.UPDATES)
        self._inbox = Inbox(self, msg.Percept, names.PERCEPTS, self._track)
        self._recall = self.create_client(Recall, names.RECALL)
        self._notices: list[Notice] = []  # that came while the tracks were being loaded
        self.create_subscription(msg.Notice, names.NOTICES, self._on_notice, names.LATCHED)
        self.every(0.2, self._keep_in_step)

    def open(self) -> None:
        Tracker(self.settings.tracker)  # so that missing weights fail the configuration
        self.close()

    def close(self) -> None:
        self._tracker = None
        self._inbox.close()
        self._outbox.restart(new_run_id())
        self._pages: list[Message] = []
        self._request: Any = None
        self._asked_at = 0.0

    def health(self) -> Health:
        link = self._outbox.values() | {"connected": self._tracker is not None and self._outbox.heard}
        warnings = [] if link["connected"] else ["no memory_node answers"]
        warnings += [] if self._inbox.senders else ["no perception_node is connected"]
        counts = link | self._inbox.values()
        return Health(warnings, self._meter.values("percepts") | counts)

    def drained(self) -> bool:
        return not self._outbox.heard or not (self._inbox.senders or self._outbox.backlog)

    def _track(self, message: Message) -> bool:
        if self._tracker is None or not self.active or self._outbox.jammed:
            return False
        started_at = time.monotonic()
        percept = read_percept(message)
        if mismatch := describers_differ(percept, self._described_by):
            raise NodeError(f"the frames of {percept.camera} are refused: {mismatch}")
        update = self._tracker.update(percept)
        news = update.has_news or any(sighting.observation.view for sighting in update.sightings)
        # A fault in the outputs must not keep the update from the memory.
        self.guarded(self._outputs.publish, update.without(self._tracker.ignored))
        self._outbox.put(update_message(update, message.envelope), Priority.VITAL if news else Priority.PASSING)
        self._meter.add(started_at)
        return True

    def _keep_in_step(self) -> None:
        """Loads the tracks from the memory, a page at a time; and again when another memory has taken its place."""
        if self._tracker is not None and self._outbox.unlisted >= DISOWNED:
            self.close()
        overdue = self._request is None or time.monotonic() - self._asked_at > RECALL_TIMEOUT
        if self._tracker is None and overdue and self._recall.service_is_ready():
            if self._request is not None:
                self._recall.remove_pending_request(self._request)
            self._request = self._recall.call_async(Recall.Request(run_id=self._outbox.run_id, page=len(self._pages)))
            self._asked_at = time.monotonic()
            self._request.add_done_callback(lambda request: self.submit(self._on_page, request))

    def _on_page(self, request: Any) -> None:
        if request is not self._request:
            return
        page, self._request = request.result(), None
        if not page.success:
            self._pages = []  # the memory is not open yet, or has restarted; its own node says why
            return
        self._pages.append(page)
        if len(self._pages) < page.pages:
            self._keep_in_step()
            return
        pages, self._pages = self._pages, []
        if (weights := makers(self.settings.perception)["reid"]) not in page.described_by:
            raise NodeError(
                f"the tracker is made for {weights}, and the memory uses {page.described_by}; use one release"
            )
        self._described_by = page.described_by
        tracker = Tracker(self.settings.tracker, read_recollection(pages))
        for notice in self._notices:
            tracker.heed(notice)
        self._tracker, self._notices = tracker, []
        self._outbox.restart(self._outbox.run_id)
        self._inbox.open(read_cursors(page.percepts))

    def _on_notice(self, message: Message) -> None:
        self.submit(lambda: (self._tracker.heed if self._tracker else self._notices.append)(read_notice(message)))

"""Perception as a node: one camera's topics in, percepts out."""

import dataclasses
import time
from typing import Any

from rclpy.context import Context
from std_srvs.srv import Trigger

from egomem_ros import msg
from egomem_ros.nodes.errors import NodeError
from egomem_ros.nodes.messages.fields import Message
from egomem_ros.nodes.messages.percepts import percept_message
from egomem_ros.nodes.parameters import Flags
from egomem_ros.nodes.stage import Health, RateMeter, Stage
from egomem_ros.nodes.transport import names
from egomem_ros.nodes.transport.inputs import LiveInputs
from egomem_ros.nodes.transport.link import Outbox, Priority
from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.records import Observation, Percept
from egomem_ros.sensors.sync.pairing import MAX_WAITING
from egomem_ros.settings import check_detections

IDLE = 0.05  # seconds that the worker waits for a frame, before it sees to other work


class PerceptionNode(Stage):
    NAME, GROUPS, PATIENCE = "perception_node", ("sensors", "perception"), 3.0

    def __init__(self, context: Context, flags: Flags) -> None:
        super().__init__(context, flags)
        check_detections(self.settings)
        self._hurried = self.settings.nodes.drop_frames
        self._perceiver: Perceiver | None = None
        self._meter, self._reminders = RateMeter(), Reminders()
        self._finishing = self._finished = False
        self._outbox = Outbox(self, msg.Percept, names.PERCEPTS)
        self._inputs = LiveInputs(
            self.receiver, self.settings.sensors, 5 if self._hurried else MAX_WAITING, defer_depth=True
        )
        self.timer(0.5, lambda: self._inputs.refresh(recording=self.active))
        if not self._hurried:
            self.create_service(Trigger, names.CATCH_UP, self._catch_up, callback_group=self.concurrent)

    def open(self) -> None:
        self._perceiver, self._faults_told = Perceiver(self.settings.perception, live=self._hurried), 0
        self.submit(self._keep_perceiving, self._perceiver)

    def close(self) -> None:
        perceiver, self._perceiver = self._perceiver, None
        if perceiver:
            perceiver.close()

    def on_deactivate(self, state: Any) -> Any:
        self._inputs.refresh(recording=False)
        return super().on_deactivate(state)

    def health(self) -> Health:
        warnings = self._inputs.warnings() + ["no tracker_node answers"] * (not self._outbox.heard)
        values = self._meter.values("frames")
        values |= self._outbox.values()
        if assembler := self._inputs.assembler:
            status = assembler.status()
            values |= {f"dropped: {cause}": count for cause, count in ({"overload": 0} | status.dropped).items()}
            values |= {f"frames without {part}": count for part, count in status.lacking.items()}
            values |= {"TF chain": " -> ".join(status.chain), "map corrections": status.corrections}
            for stream in status.streams:
                offset = "" if stream.offset_ms is None else f"{stream.offset_ms:+.0f} ms from colour"
                facts = stream.role, f"{stream.count} messages", f"{stream.rate_hz:.1f} Hz", stream.encoding, offset
                values[stream.topic] = ", ".join(filter(None, facts))
        return Health(warnings, values)

    def drained(self) -> bool:
        if not self._finishing:
            self.active, self._finishing = False, True
            self.executor.create_task(self._finish)
        return self._finished and not (self._outbox.heard and self._outbox.backlog)

    async def _finish(self) -> None:
        self._inputs.take_all()
        self._inputs.refresh(recording=False)
        if self._inputs.assembler:
            self._inputs.assembler.flush()
        await self.result_of(self._perceive_all)
        self._finished = True

    async def _catch_up(self, _: Message, response: Message) -> Message:
        """Answers once all that has arrived is perceived, so that a player can keep to this node's pace."""
        self._inputs.take_all()
        await self.result_of(self._perceive_all)
        response.success = self.active and not self._outbox.crowded
        return response

    def _keep_perceiving(self, perceiver: Perceiver) -> None:
        if perceiver is self._perceiver:
            self._perceive(IDLE)
            self.submit(self._keep_perceiving, perceiver)

    def _perceive_all(self) -> None:
        while self.opened and self._perceive(0):
            pass

    def _perceive(self, timeout: float) -> bool:
        """Takes one frame, and says whether there was one."""
        assembler = self._inputs.assembler
        if assembler is None or self._perceiver is None:
            time.sleep(timeout)
            return False
        try:
            frame = assembler.next_frame(self._backlog(), timeout)
            if frame is None:
                return False
            percept = self._reminders.apply(self._perceiver.update(frame), self._outbox.breaks)
            self._outbox.put(percept_message(percept), _priority(percept))
            self._meter.add(self._inputs.arrivals.get(frame.stamp_ns, time.monotonic()))
            self._perceiver.finish()
            self._count_faults(self._perceiver)
        except Exception as error:
            self.complain(error)
        return True

    def _count_faults(self, perceiver: Perceiver) -> None:
        """Perception goes on after a fault in its workers."""
        if fresh := perceiver.faults - self._faults_told:
            self._faults_told = perceiver.faults
            self.complain(NodeError(f"a frame was lost to a fault in perception: {perceiver.last_fault}"), fresh)

    def _backlog(self) -> int:
        # Two, as frames often complete in pairs when their poses come together, and a hiccup is soon made up.
        return 2 if self._hurried else MAX_WAITING


class Reminders:
    """A view is sent only when an object looks new. A tracker that has missed it gets the last one again."""

    def __init__(self) -> None:
        self._last: dict[int, Observation] = {}  # by tracklet, with a view; the most recently observed last
        self._owed: set[int] = set()
        self._breaks = 0

    def apply(self, percept: Percept, breaks: int) -> Percept:
        if breaks != self._breaks:
            self._breaks, self._owed = breaks, set(self._last)
        observations = tuple(map(self._complete, percept.observations))
        while len(self._last) > 1000:
            del self._last[next(iter(self._last))]
        return dataclasses.replace(percept, observations=observations)

    def _complete(self, observation: Observation) -> Observation:
        last = self._last.pop(observation.tracklet, observation)
        if observation.tracklet in self._owed and observation.view is None:
            observation = dataclasses.replace(observation, view=last.view, surface=last.surface)
        self._owed.discard(observation.tracklet)
        self._last[observation.tracklet] = observation if observation.view else last
        return observation


def _priority(percept: Percept) -> Priority:
    if percept.correction or percept.disowned or percept.jump is not None:
        return Priority.VITAL
    return Priority.TELLING if any(observation.view for observation in percept.observations) else Priority.PASSING

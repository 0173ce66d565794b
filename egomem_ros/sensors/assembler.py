"""Messages in, frames out: the one implementation behind bags and live topics."""

import dataclasses
import threading
from collections import deque
from collections.abc import Iterable, Iterator

from egomem_ros.records import Correction, Frame
from egomem_ros.sensors.cameras import bundles
from egomem_ros.sensors.cameras.packets import VideoDecoder, is_packet
from egomem_ros.sensors.errors import DamagedMessageError, SensorError
from egomem_ros.sensors.framing import Framer
from egomem_ros.sensors.messages import Message
from egomem_ros.sensors.poses.corrections import chain
from egomem_ros.sensors.poses.epochs import Epochs
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import Finding, InputLog, InputStatus, TopicMeter
from egomem_ros.sensors.sync.capture import Capture
from egomem_ros.sensors.sync.pairing import MAX_WAITING, Pairer
from egomem_ros.sensors.topics import Inputs

_NEEDED = ("colour", "colour_info")


class Assembler:
    """One thread adds messages, one takes the frames and pays for their decoding, and any may ask for the `status`."""

    def __init__(
        self, settings: SensorSettings, inputs: Inputs, earlier: "Assembler | None" = None, defer_depth: bool = False
    ) -> None:
        """An assembler that takes over from an `earlier` one goes on with its count of pose epochs.

        With `defer_depth`, frames come with `deferred_depth` in place of `depth`.
        """
        self.inputs = inputs
        self._epochs: Epochs = earlier._epochs if earlier else Epochs()
        self._log = InputLog()
        self._meters = {topic: TopicMeter(topic, role) for topic, role in inputs.roles.items()}
        self._pairer = Pairer(settings, inputs, self._log)
        self._framer = Framer(settings, inputs, self._log, self._epochs, defer_depth)
        self._video = VideoDecoder()
        self._ready: deque[Capture] = deque()
        self._backlog = MAX_WAITING
        self._owed: Correction | None = None  # from captures that gave no frame
        self._changed = threading.Condition()

    def add(self, topic: str, message: Message) -> None:
        """Takes a message from rclpy or rosbags, on one of `inputs.roles`. It decodes nothing but video."""
        meter = self._meters[topic]
        parts = self._unpack(message) if meter.role == "colour" else [(meter.role, message)]
        with self._changed:
            meter.add(message)
            for role, part in parts:
                self._queue(self._pairer.add(topic, role, part))

    def frames(self, messages: Iterable[tuple[str, Message | None]]) -> Iterator[Frame]:
        """Yields every frame of a finite stream of topics and messages. None stands for an unreadable message."""
        for topic, message in messages:
            if message is None:
                self._log.drop("unreadable", f"a message on {topic} cannot be deserialized")
            else:
                self.add(topic, message)
            yield from iter(self.next_frame, None)
        with self._changed:
            for picture in self._video.finish():
                self._queue(self._pairer.add(self.inputs.colour, "colour", picture))
        self.flush()
        yield from iter(self.next_frame, None)

    def flush(self) -> None:
        """Stops waiting for what the waiting images lack, as at the end of a recording."""
        with self._changed:
            self._queue(self._pairer.flush())

    def next_frame(self, backlog: int = MAX_WAITING, timeout: float = 0.0) -> Frame | None:
        """Decodes the oldest of the newest `backlog` complete images; older ones are dropped undecoded.

        Returns None if there is none within `timeout` seconds. Raises SensorError for what only the user can cure.
        """
        while capture := self._take(backlog, timeout):
            try:
                frame = self._framer.frame(capture)
            except SensorError as error:
                damaged = isinstance(error, DamagedMessageError)
                with self._changed:
                    self._owed = chain(capture.correction, self._owed)
                    reason = f"{self.inputs.colour}: {error}" if damaged else str(error)
                    self._log.drop("damaged" if damaged else "refused", reason, blocking=not damaged)
                if damaged:
                    continue
                raise
            finally:
                with self._changed:
                    self._pairer.delay_ns = self._framer.check.delay_ns
            self._log.frames += 1
            self._log.corrections += frame.correction is not None
            self._log.clear("damaged", "refused")
            return frame
        return None

    def status(self) -> InputStatus:
        with self._changed:
            log, pairer = self._log, self._pairer
            colour = self._meters[self.inputs.colour]
            silent = [
                Finding(f"nothing has arrived on {meter.topic}", blocking=meter.role in _NEEDED)
                for meter in self._meters.values()
                if meter.count == 0 and meter.role in (*_NEEDED, "depth", "depth_info", "detections")
            ]
            below = [(link.child if downwards else link.parent) or "(pose topic)" for link, downwards in pairer.route]
            return InputStatus(
                streams=tuple(meter.read(colour) for meter in self._meters.values()),
                findings=tuple(sorted((*silent, *log.findings.values()), key=lambda finding: not finding.blocking)),
                frames=log.frames,
                dropped=dict(log.dropped),
                lacking=dict(log.lacking),
                reasons=dict(log.reasons),
                chain=(pairer.world_frame, *below) if pairer.world_frame else (),
                corrections=log.corrections,
                verified=self._framer.check.verified,
            )

    def _unpack(self, message: Message) -> list[tuple[str, Message]]:
        """Returns what a message on the colour topic holds, by role."""
        if bundles.is_bundle(message):
            return [item for item in bundles.split(message) if getattr(self.inputs, item[0]) == self.inputs.colour]
        if not is_packet(message):
            return [("colour", message)]
        try:
            return [("colour", picture) for picture in self._video.decode(message)]
        except SensorError as error:
            with self._changed:
                damaged = isinstance(error, DamagedMessageError)
                self._log.drop("damaged" if damaged else "refused", f"{self.inputs.colour}: {error}", not damaged)
            return []

    def _queue(self, captures: list[Capture]) -> None:
        if captures:
            self._ready.extend(captures)
            self._shed()
            self._changed.notify()

    def _shed(self) -> None:
        while len(self._ready) > self._backlog:
            self._owed = chain(self._owed, self._ready.popleft().correction)
            self._log.drop("overload")

    def _take(self, backlog: int, timeout: float) -> Capture | None:
        with self._changed:
            self._backlog = backlog  # holds while the caller is busy, so that dropped images are freed at once
            if not self._changed.wait_for(lambda: self._ready, timeout):
                return None
            self._shed()
            capture, owed, self._owed = self._ready.popleft(), self._owed, None
            return dataclasses.replace(capture, correction=chain(owed, capture.correction))

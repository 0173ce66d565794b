"""Carries messages from one node to the next exactly once and in order, across restarts and lost connections.

DDS's own reliability ends when either side goes away. Here the receiver says how far it has got, and the sender keeps
and repeats the rest.
"""

import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from enum import IntEnum

from egomem_ros.msg import Envelope, Receipt
from egomem_ros.nodes.messages.fields import Message, flat
from egomem_ros.nodes.stage import Stage

WINDOW = 48  # messages on their way at once
BACKLOG = 600  # messages that wait for the receiver, before the least important give way
RECEIPT_GAP = 0.2  # seconds
STALL = 1.0  # seconds without progress before messages are repeated
RETENTION = 5.0  # seconds that taken messages are kept: a receiver that is killed forgets its last second
KNOWN_RUNS = 32  # senders that a receiver keeps count for


class Priority(IntEnum):
    PASSING = 0  # the next message says much the same
    TELLING = 1
    VITAL = 2  # never dropped


def new_run_id() -> int:
    return secrets.randbits(62) + 1


def receipt(receiver: int, cursors: Mapping[int, int]) -> Message:
    return Receipt(receiver=receiver, run_ids=flat("Q", list(cursors)), sequences=flat("Q", list(cursors.values())))


def read_cursors(message: Message) -> dict[int, int]:
    return dict(zip(message.run_ids, message.sequences))


def advanced(cursors: Mapping[int, int], envelope: Message) -> dict[int, int]:
    others = [item for item in cursors.items() if item[0] != envelope.run_id]
    return dict([*others, (envelope.run_id, envelope.sequence)][-KNOWN_RUNS:])


class Outbox:
    """The sending end. Any thread may call it."""

    def __init__(self, stage: Stage, kind: Message, topic: str) -> None:
        self._lock = threading.Lock()
        self.dropped = 0
        self.breaks = 0  # times that the receiver has come to lack something that was worth telling
        self.restart(new_run_id())
        self._publisher = stage.create_publisher(kind, topic, 2 * WINDOW)
        stage.receiver.subscribe(Receipt, f"{topic}/receipts", self._on_receipt, 1)

    def restart(self, run_id: int) -> None:
        with self._lock:
            self.run_id = run_id
            self.unlisted = 0  # receipts in a row that did not name this run, or lacked what it can no longer repeat
            self._waiting: list[tuple[Priority, Message]] = []
            self._numbered: deque[Message] = deque()
            self._oldest = self._next = 1  # the sequence numbers of `_numbered[0]`, and of the next to send
            self._receiver = self._taken = 0
            self._marks: deque[tuple[float, int]] = deque()  # when the receiver had taken how much
            self._heard_at = self._moved_at = -float("inf")

    def put(self, message: Message, priority: Priority) -> None:
        with self._lock:
            self._waiting.append((priority, message))
            if len(self._waiting) > BACKLOG:
                self._thin()
            self._send()

    @property
    def backlog(self) -> int:
        """Messages that the receiver has not taken yet."""
        return len(self._waiting) + self._oldest + len(self._numbered) - 1 - self._taken

    @property
    def crowded(self) -> bool:
        """Whether the next message would push another out."""
        return len(self._waiting) >= BACKLOG

    @property
    def jammed(self) -> bool:
        """Whether there is no room left, and nothing that may give way."""
        with self._lock:
            return self.crowded and all(priority == Priority.VITAL for priority, _ in self._waiting)

    @property
    def heard(self) -> bool:
        return time.monotonic() - self._heard_at < 3

    def values(self) -> dict[str, object]:
        return {"connected": self.heard, "waiting": self.backlog, "thinned": self.dropped}

    def _thin(self) -> None:
        priority, index = min((priority, index) for index, (priority, _) in enumerate(self._waiting))
        if priority != Priority.VITAL:
            del self._waiting[index]
            self.dropped += 1
            self.breaks += priority == Priority.TELLING

    def _on_receipt(self, message: Message) -> None:
        with self._lock:
            cursors, now = read_cursors(message), time.monotonic()
            self.unlisted = 0 if cursors.get(self.run_id, -1) >= self._oldest - 1 else self.unlisted + 1
            taken, stranger = max(cursors.get(self.run_id, 0), self._oldest - 1), message.receiver != self._receiver
            if stranger:
                self.breaks += self._receiver != 0
                self._marks.clear()
            stalled = taken == self._taken and now - self._moved_at > STALL
            if stranger or stalled or taken != self._taken or taken + 1 >= self._next:
                self._moved_at = now
            self._next = taken + 1 if stranger or stalled else max(self._next, taken + 1)
            self._receiver, self._taken, self._heard_at = message.receiver, taken, now
            self._release(now)
            self._send()

    def _release(self, now: float) -> None:
        self._marks.append((now, self._taken))
        while now - self._marks[0][0] > RETENTION:
            safe = min(self._marks.popleft()[1], self._taken)
            while self._oldest <= safe:
                self._numbered.popleft()
                self._oldest += 1

    def _send(self) -> None:
        while self._receiver and self._next <= self._taken + WINDOW:
            if self._next == self._oldest + len(self._numbered):
                if not self._waiting:
                    return
                self._numbered.append(self._waiting.pop(0)[1])
            message = self._numbered[self._next - self._oldest]
            message.envelope = Envelope(run_id=self.run_id, sequence=self._next, oldest=self._oldest)
            self._publisher.publish(message)
            self._next += 1


class Inbox:
    """The receiving end, on the stage's worker. `take` returns False to have the message sent again later.

    While `secured` is set, receipts tell of no more than that, so that the senders keep the rest.
    """

    def __init__(self, stage: Stage, kind: Message, topic: str, take: Callable[[Message], bool]) -> None:
        self._stage, self._take = stage, take
        self._receiver = 0
        self.cursors: dict[int, int] = {}  # run id -> the last message taken
        self.secured: Mapping[int, int] | None = None
        self.repeats = self.lost = 0
        self._receipts = stage.create_publisher(Receipt, f"{topic}/receipts", 1)
        self._subscription = stage.receiver.subscribe(kind, topic, self._on_message, 4 * WINDOW)
        stage.every(RECEIPT_GAP, self._acknowledge)

    def open(self, cursors: Mapping[int, int]) -> None:
        self._receiver, self.cursors, self.secured = new_run_id(), dict(cursors), None
        self._acknowledge()

    def close(self) -> None:
        self._receiver = 0

    @property
    def senders(self) -> int:
        return int(self._stage.count_publishers(self._subscription.topic_name))

    def values(self) -> dict[str, object]:
        return {"senders": self.senders, "repeats": self.repeats, "lost": self.lost}

    def _on_message(self, message: Message) -> None:
        self._stage.submit(self._accept, message)

    def _accept(self, message: Message) -> None:
        envelope = message.envelope
        done = self.cursors.get(envelope.run_id, 0)
        if envelope.sequence <= done:
            self.repeats += 1
        elif self._receiver and envelope.sequence <= max(done + 1, envelope.oldest) and self._try(message):
            self.lost += (envelope.sequence - done - 1) * (done > 0)
            self.cursors = advanced(self.cursors, envelope)
            if envelope.sequence % (WINDOW // 3) == 0:
                self._acknowledge()

    def _try(self, message: Message) -> bool:
        try:
            return self._take(message)
        except Exception as error:  # one message that can never be taken must not hold up all the later ones
            self._stage.complain(error)
            return True

    def _acknowledge(self) -> None:
        if self._receiver:
            cursors = self.cursors if self.secured is None else {run: self.secured.get(run, 0) for run in self.cursors}
            self._receipts.publish(receipt(self._receiver, cursors))

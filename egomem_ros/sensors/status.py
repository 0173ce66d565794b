"""What the inputs look like and what is wrong with them, as plain data for `egomem probe` and /diagnostics."""

import statistics
from collections import Counter, deque
from dataclasses import dataclass

from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.messages import Message, encoding_of, frame_of, stamp_of

_RECENT = 60


@dataclass(frozen=True)
class Finding:
    text: str  # one line: the cause, and the setting that cures it
    blocking: bool = False  # no frames, or no poses, come out until it is cured


@dataclass(frozen=True)
class Stream:
    topic: str
    role: str
    count: int
    rate_hz: float  # by recent stamps; 0 when unknown
    frame: str
    encoding: str
    offset_ms: float | None  # of depth or detections, from the nearest colour stamp


@dataclass(frozen=True)
class InputStatus:
    streams: tuple[Stream, ...]
    findings: tuple[Finding, ...]  # the blocking ones first
    frames: int  # handed on
    dropped: dict[str, int]  # images that gave no frame, by cause
    lacking: dict[str, int]  # frames handed on without a pose, depth or detections
    reasons: dict[str, str]  # the last finding on each subject, such as the keys of those two
    chain: tuple[str, ...]  # the frames from the world to the camera
    corrections: int
    verified: bool  # the camera has moved, and its images and depth agreed with its pose

    def losses(self) -> list[str]:
        """Returns a line for each finding, past or present, with what it cost."""
        costs = {cause: f"{count} dropped" for cause, count in self.dropped.items()}
        costs |= {part: f"{count} of {self.frames} frames had no {part}" for part, count in self.lacking.items()}
        return [f"{costs[subject]}: {text}" if subject in costs else text for subject, text in self.reasons.items()]


class TopicMeter:
    """Counts one topic's messages and keeps its recent stamps."""

    def __init__(self, topic: str, role: str) -> None:
        self.topic, self.role = topic, role
        self.count = 0
        self.stamps: deque[int] = deque(maxlen=_RECENT)
        self._frame = self._encoding = ""

    def add(self, message: Message) -> None:
        self.count += 1
        if self.role.startswith("tf"):
            self.stamps.extend(stamp_of(item) for item in message.transforms[:1])
            return
        self.stamps.append(stamp_of(message))
        self._frame = frame_of(message)
        if self.role in ("colour", "depth"):
            self._encoding = encoding_of(message)

    def read(self, colour: "TopicMeter") -> Stream:
        stamps = sorted(set(self.stamps))
        rate = (len(stamps) - 1) * SECOND_NS / (stamps[-1] - stamps[0]) if len(stamps) > 1 else 0.0
        offset = None
        if self.role in ("depth", "detections") and stamps and colour.stamps:
            shared = [stamp for stamp in stamps if colour.stamps[0] <= stamp <= colour.stamps[-1]] or stamps[-1:]
            gaps = (min((stamp - other for other in colour.stamps), key=abs) for stamp in shared)
            offset = statistics.median_low(gaps) / 1e6
        return Stream(self.topic, self.role, self.count, rate, self._frame, self._encoding, offset)


class InputLog:
    """Counts what went wrong, and keeps the reason for as long as it lasts."""

    def __init__(self) -> None:
        self.frames = 0
        self.corrections = 0
        self.dropped: Counter[str] = Counter()
        self.lacking: Counter[str] = Counter()
        self.findings: dict[str, Finding] = {}  # by subject
        self.reasons: dict[str, str] = {}  # the last on each subject, even if it is over

    def drop(self, cause: str, reason: str = "", blocking: bool = False) -> None:
        self.dropped[cause] += 1
        self._explain(cause, reason, blocking)

    def lack(self, part: str, reason: str = "", blocking: bool = False) -> None:
        self.lacking[part] += 1
        self._explain(part, reason, blocking)

    def remark(self, subject: str, text: str, blocking: bool = False) -> None:
        self._explain(subject, text, blocking)

    def retract(self, subject: str) -> None:
        self.clear(subject)
        self.reasons.pop(subject, None)

    def clear(self, *subjects: str) -> None:
        for subject in subjects:
            self.findings.pop(subject, None)

    def _explain(self, subject: str, reason: str, blocking: bool) -> None:
        if reason:
            self.reasons[subject] = reason
            self.findings[subject] = Finding(reason, blocking)

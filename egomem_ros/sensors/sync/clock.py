"""Takes back the steps of a camera's clock that TF's clock did not make.

A gap in the stamps is usually just lost images, and then TF has moved on as far. If instead the images are suddenly
ahead of the TF that arrives with them, or behind it, and stay so, their stamps are wrong by that step.
"""

from collections import deque
from statistics import median_low
from typing import NamedTuple

from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.messages import Message, stamp_of
from egomem_ros.sensors.status import InputLog

_MIN_STEP_NS = SECOND_NS // 4  # a smaller one is left to the agreement check, which measures the delay
_MAX_MISFIT_NS = 3 * SECOND_NS // 10
_MIN_IMAGES, _MAX_IMAGES = 3, 256
_RECENT = 9


class Timed(NamedTuple):
    image: Message
    stamp_ns: int  # its header's, less the steps


class CameraClock:
    def __init__(self, wait_ns: int, log: InputLog) -> None:
        self._wait_ns, self._log = wait_ns, log
        self._offset_ns = 0
        self._last_ns: int | None = None
        self._periods: deque[int] = deque(maxlen=_RECENT)
        self._leads: deque[int] = deque(maxlen=_RECENT)
        self._held: list[Message] = []  # since a step that is not yet explained
        self._step_ns = 0

    @property
    def lead_ns(self) -> int:
        """How far an image's stamp usually is ahead of the newest TF, when the image arrives."""
        return median_low(self._leads or [0])

    def add(self, image: Message, tf_ns: int | None) -> list[Timed]:
        """Takes an image and the newest stamp in TF. Returns the images whose time is now known."""
        if self._held:
            return self._follow_step(image, tf_ns)
        stamp_ns = stamp_of(image) - self._offset_ns
        step_ns = 0 if self._last_ns is None else self._step(self._last_ns, stamp_ns)
        if step_ns and self._is_alone(step_ns, stamp_ns, tf_ns):
            if not _alike(step_ns, -self._offset_ns):
                self._held, self._step_ns = [image], step_ns
                return []
            self._offset_ns, stamp_ns = 0, stamp_of(image)
        if self._last_ns is not None and stamp_ns > self._last_ns:
            self._periods.append(stamp_ns - self._last_ns)
            self._leads.extend(() if tf_ns is None else [stamp_ns - tf_ns])
        self._last_ns = stamp_ns
        return [Timed(image, stamp_ns)]

    def release(self, stepped: bool = False) -> list[Timed]:
        """Returns the held images, with the step taken back if the camera's clock `stepped`."""
        held, self._held = self._held, []
        if stepped:
            self._offset_ns += self._step_ns
            seconds = self._step_ns / SECOND_NS
            self._log.remark("clock", f"the camera's clock stepped by {seconds:+.2f} s and TF's did not; corrected")
        timed = [Timed(image, stamp_of(image) - self._offset_ns) for image in held]
        self._last_ns = timed[-1].stamp_ns if timed else self._last_ns
        return timed

    def _follow_step(self, image: Message, tf_ns: int | None) -> list[Timed]:
        stamp_ns = stamp_of(image)
        if step_ns := self._step(stamp_of(self._held[-1]), stamp_ns):
            came_back = _alike(step_ns, -self._step_ns)
            if came_back and len(self._held) < _MIN_IMAGES:  # they may be stragglers, whose stamps are right
                for _ in self._held:
                    self._log.drop("stray stamp", "an image's stamp is far from those before and after it")
                self._held = []
            return self.release(stepped=came_back and bool(self._held)) + self.add(image, tf_ns)
        self._held.append(image)
        if not self._is_alone(self._step_ns, stamp_ns - self._offset_ns, tf_ns) or len(self._held) >= _MAX_IMAGES:
            return self.release()
        lasted = stamp_ns - stamp_of(self._held[0]) >= self._wait_ns and len(self._held) >= _MIN_IMAGES
        return self.release(stepped=True) if lasted else []

    def _step(self, last_ns: int, stamp_ns: int) -> int:
        """Returns by how much a stamp misses the one that was due, or 0 if that is little."""
        if not self._leads or stamp_ns == last_ns:
            return 0
        step_ns = stamp_ns - last_ns - median_low(self._periods)
        return step_ns if abs(step_ns) > _MIN_STEP_NS else 0

    def _is_alone(self, step_ns: int, stamp_ns: int, tf_ns: int | None) -> bool:
        return tf_ns is not None and _alike(step_ns, stamp_ns - tf_ns - self.lead_ns)


def _alike(step_ns: int, other_ns: int) -> bool:
    return abs(step_ns - other_ns) < min(abs(step_ns) // 2, _MAX_MISFIT_NS)

"""Runs the work on key frames in a thread of its own, and hands each result over a fixed time later."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from egomem_ros.perception import monocular
from egomem_ros.perception.discovery import Source
from egomem_ros.perception.key_frames import Doubt, KeyFrameSelector
from egomem_ros.perception.measurements import KeyFrameResult, Measurer
from egomem_ros.perception.odometry import PosedFrame
from egomem_ros.perception.projection import Projection
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.records import Frame

PATIENCE = 100  # frames
_LOG = logging.getLogger(__name__)


class Faults:
    """Counts exceptions that must cost one frame's masks, and no more."""

    def __init__(self) -> None:
        self.count, self.last = 0, ""

    @contextmanager
    def counted(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            text = f"{type(error).__name__}: {error}"
            if text != self.last:
                _LOG.error("discovery failed on a frame: %s", text)
            self.count, self.last = self.count + 1, text


class KeyFrameWorker:
    def __init__(self, settings: PerceptionSettings, live: bool, source: Source | None, faults: Faults) -> None:
        self._settings, self._live, self._faults = settings, live, faults
        self._thread = ThreadPoolExecutor(1, "discovery", _yield_to_tracking if live else None)
        # The networks' threads take on the priority of the thread that starts them.
        self.measurer = self._thread.submit(Measurer, settings, source).result()
        self._undetected = 0
        self.reset()

    def reset(self) -> None:
        self._key_frames = KeyFrameSelector(self._settings)
        self._job: tuple[PosedFrame, Future[KeyFrameResult]] | None = None
        self.earlier: tuple[Frame, ...] = ()  # which give the depth model its scale
        self.guessed_poses = False  # some key frame had no pose

    def remember(self, frame: Frame) -> None:
        if self._settings.depth_model:
            self.earlier = monocular.remember(self.earlier, frame)

    def offer(self, posed: PosedFrame, projections: Sequence[Projection], doubt: Doubt) -> None:
        """Starts work on a frame, if the thread is free and the frame makes a good key frame."""
        self._key_frames.watch(posed)
        if self._job is None and self._can_search(posed.frame) and self._key_frames.choose(posed, doubt):
            posed = posed.with_depth()
            known = [(projection.track, projection.frozen()) for projection in projections]
            self._job = posed, self._thread.submit(self.measurer.measure, posed, known, self.earlier)
            self.guessed_poses |= posed.to_world is None

    def is_idle(self, seconds: float, doubt: Doubt) -> bool:
        """Tells whether no key frame is under way or due, if the image is still."""
        return self._job is None and not self._key_frames.is_due(seconds, doubt)

    def collect(self, now: PosedFrame) -> KeyFrameResult | None:
        """Returns the last key frame's result, once it is due."""
        if self._job is None:
            return None
        key, future = self._job
        if now.seconds - key.seconds + 1e-3 < self._settings.discovery_delay or (self._live and not future.done()):
            return None
        self._job = None
        with self._faults.counted():
            return future.result()
        return None

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _can_search(self, frame: Frame) -> bool:
        waits = self._settings.discoverer == "topic" and frame.detections is None
        self._undetected = self._undetected + 1 if waits else 0
        if self._undetected == PATIENCE:
            _LOG.warning("%d frames came without detections: does detections_topic name your detector's?", PATIENCE)
        return not waits


def _yield_to_tracking() -> None:
    thread = threading.get_native_id()  # on Linux each thread has a priority of its own
    os.setpriority(os.PRIO_PROCESS, thread, min(os.getpriority(os.PRIO_PROCESS, thread) + 10, 19))

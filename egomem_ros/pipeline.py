"""The three stages in a row, without ROS."""

from collections import deque
from contextlib import ExitStack, closing

from egomem_ros.memory.memory import Memory
from egomem_ros.perception.perceiver import Perceiver
from egomem_ros.records import Frame, Notice, TrackUpdate
from egomem_ros.settings import Settings
from egomem_ros.tracking.tracker import Tracker


class Pipeline:
    """Remembers frames in the memory file that the settings name. The result depends on the frames alone."""

    def __init__(self, settings: Settings) -> None:
        self._notices: deque[Notice] = deque()
        with ExitStack() as stack:
            # Models come first, so that an unreachable hub leaves no empty memory behind.
            self.perceiver = stack.enter_context(closing(Perceiver(settings.perception)))
            self.memory = stack.enter_context(Memory(settings, on_notice=self._notices.append))
            self.tracker = Tracker(settings.tracker, self.memory.recall())
            self._stack = stack.pop_all()

    def update(self, frame: Frame) -> TrackUpdate:
        while self._notices:
            self.tracker.heed(self._notices.popleft())
        update = self.tracker.update(self.perceiver.update(frame))
        self.memory.update(update)
        return update.without(self.tracker.ignored)

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

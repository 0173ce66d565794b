"""One clock for all cameras, which never runs back whatever their stamps do."""

from dataclasses import dataclass

from egomem_ros.records import SECOND_NS, Percept

SILENCE_SECONDS = 2.0  # a camera that sends nothing for this long has stopped, and one that lags more has its own clock
JUMP_SECONDS = 30.0  # taken to have passed when the stamps have jumped back


@dataclass
class _Camera:
    stream: tuple[int, int]  # a start of perception, and the times that its stamps have jumped back
    offset_ns: int = 0  # from its stamps to this clock
    heard: float = 0.0


class Clock:
    def __init__(self, now: float) -> None:
        self.now = now  # in seconds
        self._cameras: dict[str, _Camera] = {}

    def advance(self, percept: Percept) -> None:
        stream, camera = (percept.stream_id, percept.epoch), self._cameras.get(percept.camera)
        if camera is None or camera.stream != stream:
            camera = self._cameras[percept.camera] = _Camera(stream)
        time, shared = (percept.stamp_ns + camera.offset_ns) / SECOND_NS, self.hears_others(percept.camera)
        if time < self.now - (SILENCE_SECONDS if shared else 0):
            resumed = self.now + (0 if shared or camera.heard else JUMP_SECONDS)
            camera.offset_ns += round((resumed - time) * SECOND_NS)
            time = resumed
        self.now = camera.heard = max(self.now, time)

    def hears_others(self, camera: str) -> bool:
        """Tells whether any other camera is running."""
        return any(self.now - each.heard < SILENCE_SECONDS for name, each in self._cameras.items() if name != camera)

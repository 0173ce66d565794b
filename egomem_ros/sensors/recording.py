"""A bag or a video file as a sequence of frames."""

import contextlib
import logging
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from egomem_ros.records import Frame
from egomem_ros.sensors.assembler import Assembler
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.files.bags import Bag, is_bag
from egomem_ros.sensors.files.videos import VideoFile
from egomem_ros.sensors.settings import DEFAULTS, SensorSettings
from egomem_ros.sensors.topics import choose_inputs

_LOG = logging.getLogger(__name__)
_READ_AHEAD = 8


class Recording:
    """Iterate it once. A thread decodes a few frames ahead; what was lost on the way is logged at the end."""

    def __init__(self, path: Path | str, settings: SensorSettings = DEFAULTS, defer_depth: bool = False) -> None:
        self.path = Path(path)
        with contextlib.ExitStack() as stack:
            if is_bag(self.path):
                bag = stack.enter_context(Bag(self.path))
                assembler = Assembler(settings, choose_inputs(bag.topics(), settings), defer_depth=defer_depth)
                self.frame_count = bag.counts[assembler.inputs.colour]
                self._frames = _replay(bag, assembler)
            else:
                video = stack.enter_context(contextlib.closing(VideoFile(self.path, settings)))
                self.frame_count = video.frame_count
                self._frames = video.frames()
            self._decoder = ThreadPoolExecutor(1, "decoder")
            stack.callback(self._decoder.shutdown, cancel_futures=True)
            self._stack = stack.pop_all()

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stack.close()

    def __iter__(self) -> Iterator[Frame]:
        ahead = deque(self._decoder.submit(self._decode) for _ in range(_READ_AHEAD))
        while frame := ahead.popleft().result():
            ahead.append(self._decoder.submit(self._decode))
            yield frame

    def _decode(self) -> Frame | None:
        return next(self._frames, None)


def _replay(bag: Bag, assembler: Assembler) -> Iterator[Frame]:
    yield from assembler.frames(bag.feed(assembler.inputs))
    status = assembler.status()
    if status.frames == 0 or any(finding.blocking for finding in status.findings):
        raise SensorError(next((finding.text for finding in status.findings), f"{bag.path} holds no frame"))
    for line in (*bag.damage, *status.losses()):
        _LOG.warning("%s", line)

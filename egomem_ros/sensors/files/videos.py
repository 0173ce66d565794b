"""Plain video files, which have no calibration, depth or pose."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from egomem_ros.geometry import Intrinsics
from egomem_ros.records import SECOND_NS, Frame
from egomem_ros.sensors.cameras.models import Camera, Canvas
from egomem_ros.sensors.cameras.stillness import Stillness
from egomem_ros.sensors.cameras.upright import given_turns
from egomem_ros.sensors.errors import RecordingError
from egomem_ros.sensors.images import fitted, resize
from egomem_ros.sensors.settings import SensorSettings

# Quiet, as we say what is wrong in one line. OpenCV reads this once, at its first use of FFmpeg.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


class VideoFile:
    """Stamps count up to the file's modification time, which is when a camera finished writing it."""

    def __init__(self, path: Path, settings: SensorSettings) -> None:
        self._path, self._settings = path, settings
        if not path.exists():
            raise RecordingError(f"{path} does not exist")
        self._capture = cv2.VideoCapture(str(path.resolve()))
        if not self._capture.isOpened():
            raise RecordingError(f"{path} is neither a bag (.mcap, .db3, .bag or a folder) nor a readable video")
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self._period_ns = round(SECOND_NS / (self._capture.get(cv2.CAP_PROP_FPS) or 30))
        self._start_ns = max(0, path.stat().st_mtime_ns - self.frame_count * self._period_ns)

    def close(self) -> None:
        self._capture.release()

    def frames(self) -> Iterator[Frame]:
        elapsed_ns, stillness = -self._period_ns, Stillness()
        while (read := self._capture.read())[0]:
            shown_ns = round(self._capture.get(cv2.CAP_PROP_POS_MSEC) * 1e6)  # phones vary their rate
            elapsed_ns = shown_ns if shown_ns > elapsed_ns else elapsed_ns + self._period_ns
            size = read[1].shape[1], read[1].shape[0]
            rgb = cv2.cvtColor(resize(read[1], fitted(size, self._settings.working_size)), cv2.COLOR_BGR2RGB)
            canvas = self._canvas(rgb.shape[1], rgb.shape[0], size)
            yield Frame(
                stamp_ns=self._start_ns + elapsed_ns,
                camera="video",
                colour=canvas.turn(rgb),
                intrinsics=canvas.intrinsics,
                depth=None,
                pose=None,
                world_frame="",
                original=rgb,
                original_size=size,
                to_original=canvas.to_original,
                still=stillness.update(rgb, None),
            )
        if elapsed_ns < 0:
            raise RecordingError(f"{self._path} holds no frame that can be decoded")

    def _canvas(self, width: int, height: int, original_size: tuple[int, int]) -> Canvas:
        focal = max(width, height) / 2 / math.tan(math.radians(self._settings.video_fov) / 2)
        camera = Camera(Intrinsics(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2))
        return Canvas(camera, original_size, given_turns(self._settings))

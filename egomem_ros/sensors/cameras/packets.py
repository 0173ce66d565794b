"""Decodes video that is sent a packet at a time, as by ffmpeg_image_transport and Foxglove's transport."""

from dataclasses import dataclass
from typing import Any

from egomem_ros.geometry import Array
from egomem_ros.sensors.errors import DamagedMessageError, SensorError
from egomem_ros.sensors.images import MAX_IMAGE_PIXELS
from egomem_ros.sensors.messages import Message, encoding_of, header_of

# Publishers name the codec or their encoder, such as libx264 or hevc_nvenc.
_CODECS = {"264": "h264", "265": "hevc", "hevc": "hevc", "av1": "av1", "vp9": "vp9", "mjpeg": "mjpeg"}
_MAX_PENDING = 64


@dataclass(frozen=True)
class Picture:
    """One decoded image of a video, not yet converted to RGB."""

    header: Message
    frame: Any

    @property
    def size(self) -> tuple[int, int]:
        return self.frame.width, self.frame.height

    def rgb(self) -> Array:
        pixels: Array = self.frame.to_ndarray(format="rgb24")
        return pixels


def is_packet(message: Message) -> bool:
    """Some encoders put their packets in a CompressedImage."""
    if hasattr(message, "pts") or hasattr(message, "timestamp"):
        return True
    return _codec(getattr(message, "format", "")) not in ("", "mjpeg")


class VideoDecoder:
    """A picture builds on those before it, so every packet is decoded, even of an image that is then dropped."""

    def __init__(self) -> None:
        self._name = ""
        self._context: Any = None
        self._headers: dict[int, Message] = {}  # of the packets whose picture is still to come, by their number
        self._count = 0

    def decode(self, message: Message) -> list[Picture]:
        """Returns the pictures that a packet completes, in the order in which they were taken."""
        import av  # slow to import, and most sources send no video

        name = _codec(encoding_of(message))
        if not name:
            raise SensorError(f"video in the format {encoding_of(message)!r} is not supported; send H.264 or H.265")
        if not len(message.data):  # the decoder would take that for the end of the video
            raise DamagedMessageError("a video packet is empty")
        if name != self._name:
            self._name, self._context = name, av.CodecContext.create("libdav1d" if name == "av1" else name, "r")
            self._context.options = {"max_pixels": str(MAX_IMAGE_PIXELS)}
            self._context.thread_count = 1  # more would hold pictures back
        packet = av.Packet(bytes(message.data))
        packet.pts = self._count = self._count + 1
        self._headers[self._count] = header_of(message)
        self._headers.pop(self._count - _MAX_PENDING, None)
        try:
            return self._pictures(packet)
        except av.FFmpegError:
            raise DamagedMessageError(f"a packet of {name} is damaged, or comes before the first key frame") from None

    def finish(self) -> list[Picture]:
        """Returns the pictures that are held back at the end of a video whose packets are not in their order."""
        was_open, self._name = self._name, ""
        return self._pictures(None) if was_open else []

    def _pictures(self, packet: Any) -> list[Picture]:
        frames = [
            frame for frame in self._context.decode(packet) if frame.pts in self._headers and not frame.is_corrupt
        ]
        return [Picture(self._headers.pop(frame.pts), frame) for frame in frames]


def _codec(encoding: str) -> str:
    first = encoding.partition(";")[0].lower()  # pixel formats may follow
    return next((codec for word, codec in _CODECS.items() if word in first), "")

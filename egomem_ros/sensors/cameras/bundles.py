"""Splits RTAB-Map's RGBDImage into the messages that a driver would send."""

import copy
import re
from collections.abc import Iterator

from egomem_ros.sensors.messages import Message, encoding_of, frame_of, stamp_of


def is_bundle(message: Message) -> bool:
    return hasattr(message, "rgb_compressed")


def split(bundle: Message) -> Iterator[tuple[str, Message]]:
    """Yields each part with its role, the colour image last."""
    colour = bundle.rgb if len(bundle.rgb.data) else bundle.rgb_compressed
    depth = bundle.depth if len(bundle.depth.data) else bundle.depth_compressed
    yield "colour_info", _headed(bundle.rgb_camera_info, bundle)
    # A stereo camera puts its right image in the depth's place.
    if len(depth.data) and not re.match("mono8|rgb|bgr|jpe?g", encoding_of(depth)):
        calibrated = bundle.depth_camera_info.k[0] > 0
        yield "depth_info", _headed(bundle.depth_camera_info if calibrated else bundle.rgb_camera_info, bundle)
        yield "depth", _headed(depth, bundle)
    yield "colour", _headed(colour, bundle)


def _headed(part: Message, bundle: Message) -> Message:
    if stamp_of(part) and frame_of(part):
        return part
    part = copy.copy(part)
    part.header = bundle.header
    return part

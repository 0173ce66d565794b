"""Decodes Image and CompressedImage messages into RGB and into metres."""

import io
import struct

import cv2
import numpy as np
from PIL import JpegImagePlugin, PngImagePlugin

from egomem_ros.geometry import Array
from egomem_ros.sensors.cameras.packets import Picture
from egomem_ros.sensors.cameras.rvl import decode_rvl
from egomem_ros.sensors.errors import DamagedMessageError, SensorError
from egomem_ros.sensors.images import MAX_IMAGE_PIXELS, fitted, resize
from egomem_ros.sensors.messages import Message, encoding_of

DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}

# OpenCV names a Bayer pattern by its second row, and ROS by its first.
_BAYER = {
    "rggb": cv2.COLOR_BayerBG2RGB,
    "bggr": cv2.COLOR_BayerRG2RGB,
    "gbrg": cv2.COLOR_BayerGR2RGB,
    "grbg": cv2.COLOR_BayerGB2RGB,
}
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    **{f"bayer_{pattern}": (1, code) for pattern, code in _BAYER.items()},
}
# encoding -> sample type, channels, conversion to RGB
_COLOUR_ENCODINGS: dict[str, tuple[str, int, int | None]] = {
    **{f"{name}{8 * size}": (f"u{size}", *layout) for name, layout in _LAYOUTS.items() for size in (1, 2)},
    **dict.fromkeys(("yuv422", "uyvy"), ("u1", 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("u1", 2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv21": ("u1", 1, cv2.COLOR_YUV2RGB_NV21),
    "nv12": ("u1", 1, cv2.COLOR_YUV2RGB_NV12),
    "8UC1": ("u1", *_LAYOUTS["mono"]),
    "8UC3": ("u1", *_LAYOUTS["bgr"]),  # what cv_bridge calls an OpenCV image when it is told nothing
    "8UC4": ("u1", *_LAYOUTS["bgra"]),
}
_REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}
_JPEG, _PNG = b"\xff\xd8", b"\x89PNG"
_DEPTH_HEADER = struct.Struct("<iff")  # format, then the two constants of inverse quantisation
_RVL_HEADER = struct.Struct("<II")  # columns, rows
_RTABMAP_RVL = b"DEPTHRVL"


def decode_colour(image: Message, long_side: int) -> tuple[Array, tuple[int, int]]:
    """Returns RGB of at most `long_side` pixels, and the width and height at which the image was sent."""
    if isinstance(image, Picture):
        rgb, size = image.rgb(), image.size
    elif hasattr(image, "format"):
        rgb, size = _compressed_colour(image, long_side)
    else:
        rgb, size = _raw_colour(image), (int(image.width), int(image.height))
    return resize(rgb, fitted(size, long_side)), size


def decode_depth(image: Message, depth_scale: float = 0.0) -> Array:
    """Returns float32 metres, with 0 where nothing was measured."""
    if hasattr(image, "format"):
        values = _compressed_depth(image)
    elif image.encoding in DEPTH_ENCODINGS:
        values = _samples(image, DEPTH_ENCODINGS[image.encoding], 1, image.height)[..., 0]
    else:
        raise SensorError(f"depth in the encoding {image.encoding!r} is not supported; send 16UC1 or 32FC1")
    whole = values.dtype.kind == "u"
    unit = metres_per_unit(depth_scale, 0.001 if whole else 1.0)
    metres: Array = np.multiply(values, np.float32(unit), dtype=np.float32)
    metres[values == 65535 if whole else ~((values > 0) & (values < 65535))] = 0
    return metres


def metres_per_unit(depth_scale: float, default: float) -> float:
    return min(depth_scale, 1 / depth_scale) if depth_scale else default


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise SensorError(f"an image of {width}x{height} is over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels")
    if width * height == 0:
        raise DamagedMessageError("the image is empty")


def _samples(image: Message, kind: str, channels: int, rows: int) -> Array:
    """Returns (rows, width, channels) in this machine's byte order, without the rows' padding."""
    _check_size(image.width, image.height)
    data = np.frombuffer(image.data, np.uint8)
    sample = np.dtype((">" if image.is_bigendian else "<") + kind)
    row_bytes = image.width * channels * sample.itemsize
    step = image.step or row_bytes
    if step < row_bytes or len(data) < step * rows:
        raise DamagedMessageError(
            f"a {image.encoding} image of {image.width}x{image.height} has only {len(data)} bytes, in rows of {step}"
        )
    packed = np.ascontiguousarray(data[: step * rows].reshape(rows, step)[:, :row_bytes])
    return packed.view(sample).astype(kind, copy=False).reshape(rows, image.width, channels)


def _raw_colour(image: Message) -> Array:
    if image.encoding not in _COLOUR_ENCODINGS:
        raise SensorError(f"colour in the encoding {image.encoding!r} is not supported; send rgb8, bgr8 or JPEG")
    kind, channels, conversion = _COLOUR_ENCODINGS[image.encoding]
    rows = image.height * 3 // 2 if image.encoding.startswith("nv") else image.height
    return _to_rgb(_samples(image, kind, channels, rows), conversion)


def _to_rgb(samples: Array, conversion: int | None) -> Array:
    if samples.dtype == np.uint16:  # sensors put 10, 12 or 16 bits in these
        samples = (samples >> max(0, int(samples.max()).bit_length() - 8)).astype(np.uint8)
    try:
        return samples.copy() if conversion is None else cv2.cvtColor(samples, conversion)
    except cv2.error:
        raise DamagedMessageError(f"an image of shape {samples.shape} does not fit its encoding") from None


def _compressed_colour(image: Message, long_side: int) -> tuple[Array, tuple[int, int]]:
    data = np.frombuffer(image.data, np.uint8)
    size = _file_size(data, encoding_of(image))
    source, _, stored = encoding_of(image).partition(";")
    if source.startswith("bayer") and source in _COLOUR_ENCODINGS and "mono" not in stored:
        mosaic = _decode_file(data, cv2.IMREAD_ANYDEPTH)
        return _to_rgb(mosaic, _COLOUR_ENCODINGS[source][2]), size
    flags = cv2.IMREAD_COLOR
    if data[:2].tobytes() == _JPEG:
        flags = next((flag for factor, flag in _REDUCED.items() if max(size) >= factor * long_side), flags)
    pixels = _decode_file(data, flags)
    # As image_transport reads it: "compressed rgb8" says that the encoder was handed RGB as if it were BGR.
    return (pixels if "compressed rgb" in stored else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)), size


def _file_size(data: Array, format_: str) -> tuple[int, int]:
    """Reads the size from a JPEG's or PNG's header, so that a huge image is refused before it is decoded."""
    start = data[:4].tobytes()
    if not start.startswith((_JPEG, _PNG)):
        if len(data) == 0 or any(name in format_.lower() for name in ("jpeg", "jpg", "png")):
            raise DamagedMessageError(f"the data of a {format_!r} image is neither JPEG nor PNG")
        raise SensorError(f"images in the format {format_!r} are not supported; send JPEG or PNG")
    reader = PngImagePlugin.PngImageFile if start == _PNG else JpegImagePlugin.JpegImageFile
    try:
        size: tuple[int, int] = reader(io.BytesIO(data.data)).size
    except (OSError, SyntaxError, ValueError):
        raise DamagedMessageError(f"the header of a {format_!r} image is damaged") from None
    _check_size(*size)
    return size


def _decode_file(data: Array, flags: int) -> Array:
    pixels = cv2.imdecode(data, flags | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise DamagedMessageError("a compressed image is damaged")
    return pixels


def _compressed_depth(image: Message) -> Array:
    data, format_ = np.frombuffer(image.data, np.uint8), encoding_of(image)
    if data[: len(_RTABMAP_RVL)].tobytes() == _RTABMAP_RVL:
        return _depth_rvl(data[len(_RTABMAP_RVL) :])
    if format_.startswith(("png:", "rvl:")):
        raise SensorError(f"depth in RTAB-Map's quantised format {format_!r} is not supported; send compressedDepth")
    if "compressedDepth" not in format_ or data[:4].tobytes() == _PNG:
        return _depth_png(data, format_)
    if len(data) < _DEPTH_HEADER.size + _RVL_HEADER.size:
        raise DamagedMessageError(f"a compressedDepth image has only {len(data)} bytes")
    _, scale, offset = _DEPTH_HEADER.unpack_from(data.data)
    body = data[_DEPTH_HEADER.size :]
    values = _depth_rvl(body) if "rvl" in format_ else _depth_png(body, format_)
    if not format_.startswith("32F"):
        return values
    with np.errstate(all="ignore"):
        return np.where(values > 0, np.float32(scale) / (values - np.float32(offset)), np.float32(0))


def _depth_rvl(data: Array) -> Array:
    if len(data) < _RVL_HEADER.size:
        raise DamagedMessageError(f"an RVL image has only {len(data)} bytes")
    columns, rows = _RVL_HEADER.unpack_from(data.data)
    _check_size(columns, rows)
    return decode_rvl(data[_RVL_HEADER.size :], columns * rows).reshape(rows, columns)


def _depth_png(data: Array, format_: str) -> Array:
    _file_size(data, format_)
    if data[:4].tobytes() == _PNG:
        try:  # Pillow takes three quarters of OpenCV's time, but checks the sums only when it is asked to
            PngImagePlugin.PngImageFile(io.BytesIO(data.data)).verify()
            png = PngImagePlugin.PngImageFile(io.BytesIO(data.data))
            values = np.asarray(png)
        except (OSError, SyntaxError, ValueError):
            raise DamagedMessageError("a compressed image is damaged") from None
        if png.mode == "I;16":
            return values
        if format_ == "png" and png.mode == "RGBA":  # RTAB-Map's floats, byte by byte, in OpenCV's order
            return cv2.cvtColor(values, cv2.COLOR_RGBA2BGRA).view("<f4")[..., 0]
    raise SensorError(
        f"depth in the format {format_!r} has lost its range, as it is not a 16-bit PNG; "
        "set depth_topic to the raw or the compressedDepth topic"
    )

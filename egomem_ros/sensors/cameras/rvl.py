"""Decodes RVL, the depth compression of A. D. Wilson, "Fast Lossless Depth Image Compression" (2017).

The stream is a list of numbers: a count of zeros, a count of other pixels, then those pixels as zigzag differences,
and so on. A number is 3-bit digits, lowest first, in nibbles whose top bit says that more follow.
"""

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.sensors.errors import DamagedMessageError

_MAX_DIGITS = 10


def decode_rvl(data: Array, pixels: int) -> Array:
    """Returns `pixels` values of uint16 from the bytes of a stream."""
    numbers = _numbers(data)
    runs, is_pixel = _runs(numbers, pixels)
    zigzag = numbers[: len(is_pixel)][is_pixel]
    filled = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    depth = np.zeros(pixels, np.uint16)
    depth[filled] = np.cumsum((zigzag >> 1) ^ -(zigzag & 1), dtype=np.int32).astype(np.uint16)
    return depth


def _numbers(data: Array) -> Array:
    octets = data[: len(data) // 4 * 4].view("<u4").byteswap().view(np.uint8)  # a word is filled from its top
    nibbles = np.stack([octets >> 4, octets & 15], axis=1).ravel()
    ends = np.flatnonzero(nibbles < 8)
    numbers = nibbles[ends].astype(np.int32)
    longer = np.flatnonzero(np.diff(ends, prepend=-1) > 1)
    for back in range(1, _MAX_DIGITS):
        numbers[longer] = numbers[longer] << 3 | nibbles[ends[longer] - back] & 7
        longer = longer[(ends[longer] > back) & (nibbles[ends[longer] - back - 1] >= 8)]
    if len(longer):
        raise DamagedMessageError("the RVL data holds a number that is too long")
    return numbers


def _runs(numbers: Array, pixels: int) -> tuple[list[int], Array]:
    """Returns the lengths of the runs of zeros and of other pixels in turn, and which numbers are pixels."""
    values = numbers.data
    runs: list[int] = []
    counts: list[int] = []
    at = 0
    while pixels > 0 and at + 2 <= len(values):
        zeros, others = values[at], values[at + 1]
        runs += zeros, others
        counts += at, at + 1
        pixels -= zeros + others
        at += 2 + others
    if pixels != 0 or at > len(values):
        raise DamagedMessageError("the RVL data does not fill the image exactly")
    is_pixel = np.ones(at, bool)
    is_pixel[counts] = False
    return runs, is_pixel

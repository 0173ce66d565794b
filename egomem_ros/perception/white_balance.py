"""Takes out dim or coloured light that the camera has left in, so that a thing looks the same by day and by lamplight.

The whitest pixels show the light. A view of nothing but a wooden table shows a false cast, so of the last few seconds
the frame that asks for the least correction is believed. A picture that is nearly right is left as it is.
"""

import math
from collections import deque
from dataclasses import replace
from operator import itemgetter

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import SECOND_NS, Frame

WHITE = 200  # of 255; the level that the whitest pixels are raised to
WHITEST_SHARE = 0.02
MOST_GAIN, MOST_CAST = 5.0, 2.5  # of the strongest channel, and of another against it
SLIGHT, PLAIN = 0.2, 0.4  # the logarithm of the largest gain at which correction begins, and at which it is whole
WINDOW_NS, SETTLING_NS = 4 * SECOND_NS, SECOND_NS // 2
SWITCH = 0.3  # the change in a channel's logarithm, from one frame to the next, that means another light


class WhiteBalance:
    def __init__(self) -> None:
        self._asked: deque[tuple[int, float, Array]] = deque()  # recent stamps, largest log gains, and all three
        self._applied = self._brightness = np.zeros(3)

    def apply(self, frame: Frame) -> Frame:
        step = max(frame.colour.shape[1] // 48, 1)
        pixels = np.ascontiguousarray(frame.colour[::step, ::step].reshape(-1, 3).T)  # NumPy is slow over short rows
        brightness, elapsed_ns = np.log(pixels.mean(axis=1) + 1), frame.stamp_ns - self._last_ns()
        if np.abs(brightness - self._brightness).max() > SWITCH or not 0 <= elapsed_ns < WINDOW_NS:
            self._asked.clear()
        weight = 1 - math.exp(-elapsed_ns / SETTLING_NS) if self._asked else 1.0
        gains = _log_gains(pixels)
        self._asked.append((frame.stamp_ns, float(gains.max()), gains))
        while frame.stamp_ns - self._asked[0][0] > WINDOW_NS:
            self._asked.popleft()
        _, largest, least = min(self._asked, key=itemgetter(1))
        wanted = least * np.interp(largest, (SLIGHT, PLAIN), (0, 1))
        self._applied, self._brightness = self._applied + weight * (wanted - self._applied), brightness
        if self._applied.max() < 0.01:
            return frame
        return replace(frame, colour=cv2.transform(frame.colour, np.diag(np.exp(self._applied))))

    def _last_ns(self) -> int:
        return self._asked[-1][0] if self._asked else 0


def _log_gains(pixels: Array) -> Array:
    count = math.ceil(WHITEST_SHARE * pixels.shape[1])
    white = pixels[:, pixels.min(axis=0).argpartition(-count)[-count:]].mean(axis=1) + 1
    gains: Array = np.log(np.clip(WHITE / white.max(), 1, MOST_GAIN) * np.minimum(white.max() / white, MOST_CAST))
    return gains

"""The camera's recent motion, to be sampled at many stamps at once."""

import bisect
import functools

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.poses.tree import Route

_SPAN_NS = 4 * SECOND_NS


class Odometry:
    """A copy of the last seconds of a route's links, so another thread may read it while TF goes on."""

    def __init__(self, route: Route, until_ns: int) -> None:
        self.until_ns = until_ns
        self._links = []
        for link, downwards in route:
            stamps = link.history.stamps
            start = max(0, bisect.bisect_right(stamps, until_ns - _SPAN_NS) - 1)
            end = bisect.bisect_left(stamps, until_ns) + 1
            self._links.append((stamps[start:end], link.history.values[start:end], downwards))

    def at(self, stamps_ns: Array) -> Array:
        """Returns (N, 4, 4) poses. Beyond its ends, a link stands still."""
        poses = np.tile(np.eye(4), (len(stamps_ns), 1, 1))
        for times, samples, downwards in self._tables:
            wanted = stamps_ns[: None if len(times) > 1 else 1] - self.until_ns
            steps = _matrices(np.array([np.interp(wanted, times, column) for column in samples.T]))
            poses = poses @ (steps if downwards else np.linalg.inv(steps))
        return poses

    @functools.cached_property
    def _tables(self) -> list[tuple[Array, Array, bool]]:
        tables = []
        for stamps, values, downwards in self._links:
            times = np.array([stamp - self.until_ns for stamp, value in zip(stamps, values) if value], float)
            samples = np.array([value for value in values if value])
            flips = np.where((samples[1:, 3:] * samples[:-1, 3:]).sum(axis=1) < 0, -1, 1)  # q and -q are one rotation
            samples[1:, 3:] *= np.cumprod(flips)[:, None]
            tables.append((times, samples, downwards))
        return tables


def _matrices(samples: Array) -> Array:
    """Takes (7, N) positions and quaternions of any length."""
    x, y, z, w = samples[3:] / np.linalg.norm(samples[3:], axis=0)
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), samples[0]],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), samples[1]],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), samples[2]],
        [0 * x, 0 * x, 0 * x, 0 * x + 1],
    ]
    return np.moveaxis(np.array(rows), -1, 0)

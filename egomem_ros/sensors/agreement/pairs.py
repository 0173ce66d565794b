"""Two frames, and how well the poses explain the flow between them: as they are, and with each possible cure."""

import functools
from dataclasses import dataclass

import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.agreement.flow import Flow
from egomem_ros.sensors.poses.odometry import Odometry
from egomem_ros.sensors.poses.tree import AXES

# What is tried, by the kind of fault.
CANDIDATES: dict[str, Array] = {
    "axes": np.array(list(AXES)),
    "mirror": np.array(["left to right", "top to bottom"]),
    "delay": np.arange(-50, 101) * (SECOND_NS // 100),  # added to the delay in force
    "focal length": np.geomspace(1 / 3, 3, 89),  # the true one over the calibration's
    "scale": np.geomspace(1 / 20, 20, 121),  # the true travel over the pose's
}
_MIRRORS = np.array([np.diag([-1.0, 1, 1, 1]), np.diag([1.0, -1, 1, 1])])
_DEPTH_ERROR = 0.03
_NEAREST = 0.3  # metres, where no depth is measured
_MIN_FLOW = 3.0  # pixels; a pair that moves less by both accounts says nothing
_FLOOR = 0.5  # pixels, below which a smaller misfit is hardly better
_DRIFT = 0.05  # radians a second
_STALL = 0.15  # of the motion by the other account
_NOISE, _SLACK = 0.8, 0.05  # pixels, and a share of the motion, by which sound inputs miss each other


@dataclass(frozen=True)
class Pair:
    """Misfits are pixels of the flow's image, between where the pose puts a corner and where it was found."""

    flow: Flow
    stamps_ns: tuple[int, int]
    odometry: Odometry
    axes: str
    delay_ns: int

    @property
    def is_ripe(self) -> bool:
        """Whether the odometry reaches far enough past the pair for every delay to be tried."""
        return bool(self.odometry.until_ns >= self.stamps_ns[1] - self.delay_ns - CANDIDATES["delay"][0])

    @functools.cached_property
    def image_motion(self) -> float:
        return self.flow.length

    @functools.cached_property
    def pose_motion(self) -> float:
        moved = self.flow.points @ self._motion[:3, :3].T + self._motion[:3, 3]
        return float(np.median(np.linalg.norm(self._project(moved) - self.flow.starts, axis=1)))

    @property
    def motion(self) -> float:
        return max(self.image_motion, self.pose_motion)

    @property
    def is_telling(self) -> bool:
        """Not so if little has moved, or no more than odometry drifts, or only something before a parked camera."""
        return self.is_contradiction if self.pose_stalls else self.motion >= max(_MIN_FLOW, 1.5 * self._drift)

    @property
    def pose_stalls(self) -> bool:
        return self.pose_motion < _STALL * self.image_motion

    @property
    def image_stalls(self) -> bool:
        return self.image_motion < _STALL * self.pose_motion

    @property
    def tolerance(self) -> float:
        return _NOISE + _SLACK * self.motion

    @functools.cached_property
    def misfit(self) -> float:
        return float(np.median(self._misses))

    @functools.cached_property
    def is_off(self) -> bool:
        return self.misfit > self.tolerance

    @property
    def proves_scale(self) -> bool:
        """Whether the pair fits, and would not if the pose's travel were a quarter longer."""
        parallax = self.flow.intrinsics.fx * np.linalg.norm(self._motion[:2, 3]) / np.median(self.flow.points[:, 2])
        return bool(self.flow.measured and not self.is_off and parallax / 4 > self.tolerance)

    @functools.cached_property
    def is_contradiction(self) -> bool:
        """Things may move in front of the camera, so a quarter of the corners suffices to bear the pose out."""
        drift = 0.0 if self.pose_stalls else self._drift
        return bool(np.percentile(self._misses, 25) > max(_MIN_FLOW, self.motion / 2) + drift)

    @functools.cached_property
    def misfits(self) -> dict[str, Array]:
        """Holds the misfit with each of the CANDIDATES."""
        scaled = np.tile(self._motion, (len(CANDIDATES["scale"]), 1, 1))
        scaled[:, :3, 3] *= CANDIDATES["scale"][:, None]
        raw = self._raw_motions(np.zeros(1, np.int64))[0]
        tried = {
            "axes": self._distances(np.array([invert(axes) @ raw @ axes for axes in AXES.values()])),
            "mirror": self._distances(_MIRRORS @ self._motion @ _MIRRORS),
            "delay": self._distances(self._optical(self._raw_motions(CANDIDATES["delay"]))),
            "focal length": self._distances(self._motion[None], CANDIDATES["focal length"]),
            "scale": self._distances(scaled) if self.flow.measured else np.tile(self._misses, (len(scaled), 1)),
        }
        return {kind: np.median(distances, axis=1) for kind, distances in tried.items()}

    @functools.cached_property
    def evidence(self) -> dict[str, Array]:
        """Holds the logarithm of the factor by which each of the CANDIDATES shrinks the misfit."""
        return {kind: np.log((_FLOOR + self.misfit) / (_FLOOR + each)) for kind, each in self.misfits.items()}

    @property
    def _drift(self) -> float:
        """The pixels by which odometry may have drifted between the two frames."""
        return _DRIFT * self.flow.intrinsics.fx * (self.stamps_ns[1] - self.stamps_ns[0]) / SECOND_NS

    @functools.cached_property
    def _motion(self) -> Array:
        """The transform from the earlier optical frame to the later."""
        motion: Array = self._optical(self._raw_motions(np.zeros(1, np.int64)))[0]
        return motion

    @functools.cached_property
    def _misses(self) -> Array:
        misses: Array = self._distances(self._motion[None])[0]
        return misses

    def _raw_motions(self, delays_ns: Array) -> Array:
        stamps_ns = np.array(self.stamps_ns)[:, None] - self.delay_ns - delays_ns
        earlier, later = self.odometry.at(stamps_ns.ravel()).reshape(2, -1, 4, 4)
        motions: Array = np.linalg.inv(later) @ earlier
        return motions

    def _optical(self, motions: Array) -> Array:
        turned: Array = invert(AXES[self.axes]) @ motions @ AXES[self.axes]
        return turned

    def _project(self, points: Array) -> Array:
        return np.stack(self.flow.intrinsics.project(points), axis=-1)

    def _distances(self, motions: Array, focal_factors: Array | None = None) -> Array:
        """Returns (candidates, corners): how far each corner is from the line on which its possible depths put it."""
        points, found = self.flow.points, self.flow.pixels
        lens = np.ones((1, 1, 3)) if focal_factors is None else focal_factors[:, None, None] ** np.array([1, 1, 0])
        turned = (points / points[:, 2:] / lens) @ motions[:, :3, :3].transpose(0, 2, 1)
        inverse_depths = (1 - _DEPTH_ERROR) / points[:, 2:], (1 + _DEPTH_ERROR) / points[:, 2:]
        ends = []
        for inverse_depth in inverse_depths if self.flow.measured else (0.0, 1 / _NEAREST):
            moved = (turned + motions[:, None, :3, 3] * inverse_depth) * lens
            moved[..., 2] = np.maximum(moved[..., 2], 0.1)
            ends.append(self._project(moved))
        line, miss = ends[1] - ends[0], found - ends[0]
        along = np.clip((miss * line).sum(axis=-1) / ((line * line).sum(axis=-1) + 1e-9), 0, 1)
        distances: Array = np.linalg.norm(miss - along[..., None] * line, axis=-1)
        return distances

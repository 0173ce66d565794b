"""Which way the camera looks, and which way is up.

The world must stay still as the camera moves. That tells the axes of the image's frame, and shows depth in wrong units.
"""

import math
from collections import defaultdict

import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.sensors.agreement.flow import Flow, Shot, flow_between
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.poses.tree import AXES, is_optical, is_z_down
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import Ledger

_MIN_TURN, _MAX_TURN = math.radians(2), math.radians(15)  # between the two frames of a pair
_MIN_STEP, _MAX_STEP = 0.06, 0.5
_MIN_PAIRS, _MAX_PAIRS = 5, 40
_CLEARLY = 0.35  # the winner's error over that of its rival
_DEPTH_FACTORS = (1.0, 1 / 4, 1 / 5, 1 / 10)  # real units, read as millimetres, that could still pass for a hall
_HALL_METRES = 2.5
_MAX_TURNINGS = 3


class Mount:
    def __init__(self, settings: SensorSettings, ledger: Ledger) -> None:
        self._settings, self._ledger = settings, ledger
        given = settings.camera_axes != "auto" or settings.fixed_camera
        self.axes = "optical" if settings.camera_axes == "auto" else settings.camera_axes
        self._trusted = self._proven = given
        self._scale_proven = settings.fixed_camera or settings.depth_scale > 0
        self._reference: Shot | None = None
        self._pairs = 0
        self._axes_errors: dict[str, list[float]] = defaultdict(list)
        self._stillness_errors: list[float] = []
        self._scale_errors: dict[float, list[float]] = defaultdict(list)
        self._fault = ""

    def optical_pose(self, shot: Shot, camera: str, continuous: bool) -> Array | None:
        """Returns None while the axes are in doubt, and raises SensorError once the images refute the poses."""
        if not self._fault and not (self._proven and self._scale_proven):
            self._witness(shot, camera, continuous)
        if self._fault:
            raise SensorError(self._fault)
        _, down, forward = -shot.pose[2, :3]
        self._trusted = self._trusted or is_optical(camera) or (self._pairs == 0 and (down > 0.3 or forward > 0.7))
        if not self._trusted:
            self._ledger.lack(
                "known axes",
                f"{camera} is not upright as an optical frame, so positions wait until the camera moves; "
                "set camera_axes to optical, body or opengl",
            )
            return None
        self._ledger.clear("known axes")
        pose: Array = shot.pose @ AXES[self.axes]
        return pose

    def _witness(self, shot: Shot, camera: str, continuous: bool) -> None:
        if self._reference is None or not continuous:
            self._reference = shot
        motion = invert(shot.pose) @ self._reference.pose
        turn, step = math.acos(np.clip((np.trace(motion) - 2) / 2, -1, 1)), float(np.linalg.norm(motion[:3, 3]))
        if turn < _MIN_TURN and step < _MIN_STEP:
            return
        flow = flow_between(self._reference, shot) if turn < _MAX_TURN and step < _MAX_STEP else None
        self._reference = shot
        self._pairs += 1
        if flow and not self._proven:
            self._judge_axes(flow, motion, camera)
        if flow and flow.measured and self._trusted and not self._scale_proven:
            self._judge_scale(flow, motion, step)
        if self._pairs >= _MAX_PAIRS and self._trusted:
            self._proven = True
            self._scale_proven |= not self._scale_errors or len(self._scale_errors[1.0]) >= _MAX_PAIRS

    def _judge_axes(self, flow: Flow, motion: Array, camera: str) -> None:
        for name, axes in AXES.items():
            self._axes_errors[name].append(flow.error(invert(axes) @ motion @ axes))
        self._stillness_errors.append(flow.error(np.eye(4)))
        best, second, _ = sorted(AXES, key=lambda name: sum(self._axes_errors[name][-_MAX_PAIRS:]))
        # Axes in doubt are settled by the first clear evidence; it takes more to overturn trusted ones.
        if not _clearly(self._axes_errors[best], self._axes_errors[second], _MIN_PAIRS if self._trusted else 2):
            self._doubt(best, camera)
            return
        self._ledger.retract("motion")
        if best != self.axes and self._trusted:
            self._fault = (
                f"the world does not stay still as the camera moves: {camera} has {best} axes, not optical ones; "
                f"set camera_axes:={best}, or publish the missing /tf_static"
            )
        elif best != self.axes:
            self._ledger.remark("axes", f"{camera} moves as a frame with {best} axes; set camera_axes:={best}")
        self.axes, self._trusted, self._proven = best, True, True

    def _doubt(self, axes: str, camera: str) -> None:
        """Only a warning, as a scene that moves with the camera looks the same."""
        errors = self._axes_errors[axes]
        if len(errors) >= 2 * _MIN_PAIRS and sum(errors) > 0.7 * sum(self._stillness_errors):
            self._ledger.remark(
                "motion",
                f"the images do not move as the pose of {camera} says, so positions are likely wrong; "
                "check its TF, its stamps, pose_frame and camera_frame",
            )

    def _judge_scale(self, flow: Flow, motion: Array, step: float) -> None:
        if np.median(flow.points[:, 2]) < _HALL_METRES:
            self._scale_proven = True
        if self._scale_proven or step < _MIN_STEP / 2:  # turning alone says nothing of depth
            return
        for factor in _DEPTH_FACTORS:
            self._scale_errors[factor].append(flow.error(invert(AXES[self.axes]) @ motion @ AXES[self.axes], factor))
        best = min(_DEPTH_FACTORS, key=lambda factor: sum(self._scale_errors[factor]))
        if _clearly(self._scale_errors[best], self._scale_errors[1.0], _MIN_PAIRS):
            self._fault = (
                f"by the camera's motion, the scene is about {1 / best:.0f} times nearer than its depth says; "
                f"set depth_scale to the depth's units in a metre (perhaps {1000 / best:.0f})"
            )


def _clearly(errors: list[float], rival: list[float], least_pairs: int) -> bool:
    errors, rival = errors[-_MAX_PAIRS:], rival[-_MAX_PAIRS:]
    wins = sum(mine < theirs for mine, theirs in zip(errors, rival))
    return wins >= max(least_pairs, 0.7 * len(errors)) and sum(errors) < _CLEARLY * sum(rival)


class Level:
    """Chooses the quarter turns that bring the image upright."""

    def __init__(self, settings: SensorSettings, ledger: Ledger) -> None:
        self._ledger = ledger
        self._follows_gravity = settings.image_rotation == "auto" and not settings.fixed_camera
        self._turns = given_turns(settings)
        self._turnings: int | None = None

    def turns(self, pose: Array | None, world: str) -> int:
        if pose is None or not self._follows_gravity:
            return self._turns
        right, down, forward = up_in(pose, world)
        first, self._turnings = self._turnings is None, self._turnings or 0
        wanted = math.atan2(-right, -down) / (math.pi / 2)
        off = abs((wanted - self._turns + 2) % 4 - 2)
        if abs(forward) < (0.95 if first else 0.7) and off > (0.6 if first else 0.75):
            self._turns, self._turnings = round(wanted) % 4, self._turnings + 1
        # SLAM that takes its first image for the origin has z ahead; in a y-up world the horizon seems to spin.
        if (first and forward > 0.95) or self._turnings > _MAX_TURNINGS:
            self._follows_gravity, self._turns = False, 0
            self._ledger.remark("up", "z does not seem to be up in the world frame; see y_up and image_rotation")
        return self._turns


def up_in(pose: Array, world: str) -> Array:
    """Returns the world's up in the frame that a pose is of."""
    up: Array = -pose[2, :3] if is_z_down(world) else pose[2, :3]
    return up


def given_turns(settings: SensorSettings) -> int:
    return 0 if settings.image_rotation == "auto" else int(settings.image_rotation) // 90

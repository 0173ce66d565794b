"""Gives every frame a pose that moves smoothly, and says how sharp it is and how its light has changed."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics, best_rotation, invert, normalised, transform
from egomem_ros.records import SECOND_NS, Frame

BLURRING_TURN = 1.3  # radians a second at which sharpness falls to a half, at a common indoor exposure
GUESSED_RANGE = 1.5  # metres, where depth is unknown
NEAR = 0.7  # metres
WELL_LIT, DARKEST = 130.0, 20.0  # of 255, for the brightest tenth of an image
LIGHT_STEP = 0.12  # in log brightness; a lesser change between two frames is the camera's own exposure, or noise


@dataclass(frozen=True)
class PosedFrame:
    """A frame in the odometry frame: the world as it was at the start, untouched by later loop closures."""

    frame: Frame
    pose: Array
    to_world: Array | None  # from the odometry frame; None while the pose is only a guess from the images
    soft: Array  # the colour image at half size, smoothed
    sharpness: float
    light: Array  # for each channel, the product of all sudden changes of light so far
    turned: float  # radians, summed over all frames so far
    parallax: float  # likewise: the radians by which the camera's travel has shifted a near thing

    @cached_property
    def brightness(self) -> float:
        """From 0 in the dark to 1 in good light. Differences of colour shrink with it."""
        levels = np.sort(np.maximum.reduce(cv2.split(self.soft[::12, ::12])), axis=None, kind="stable")
        return float(min(max(levels[len(levels) * 9 // 10], DARKEST), WELL_LIT) / WELL_LIT)

    @cached_property
    def grey(self) -> Array:
        return cv2.cvtColor(self.frame.colour, cv2.COLOR_RGB2GRAY)

    @cached_property
    def slim(self) -> "PosedFrame":
        """The frame without its full-size images, for the tracks that keep it for seconds."""
        nothing = np.empty((0, 0, 3), np.uint8)
        frame = replace(self.frame, colour=nothing, original=nothing, depth=None, deferred_depth=None, full_image=None)
        return replace(self, frame=frame)

    def with_depth(self) -> "PosedFrame":
        """Decoding depth costs more than all the tracking in a frame, so it waits until something needs it."""
        decode = self.frame.deferred_depth
        return replace(self, frame=replace(self.frame, depth=decode(), deferred_depth=None)) if decode else self

    @property
    def seconds(self) -> float:
        return self.frame.stamp_ns / SECOND_NS

    def colours_at(self, pixels: Array) -> Array:
        """Returns the smoothed colours at full-size pixel positions of shape (..., N, 2)."""
        return _sample(self.soft, pixels * 0.5 - 0.25, cv2.INTER_LINEAR)

    def depths_at(self, pixels: Array) -> Array:
        if self.frame.depth is None:
            return np.zeros(pixels.shape[:-1], np.float32)
        return _sample(self.frame.depth, pixels, cv2.INTER_NEAREST)

    def pixels_of(self, points: Array) -> tuple[Array, Array]:
        """Returns where points of the odometry frame lie in the image, and how far along the optical axis."""
        scaled = transform(self._to_image, points)
        pixels = scaled[..., :2] / np.maximum(scaled[..., 2:], 1e-6)
        return np.maximum(np.minimum(pixels, 9999), -9999).astype(np.float32), scaled[..., 2]

    @cached_property
    def _to_image(self) -> Array:
        matrix: Array = self.frame.intrinsics.matrix @ invert(self.pose)[:3]
        return matrix

    def points_at(self, pixels: Array, z: Array) -> Array:
        return transform(self.pose, self.frame.intrinsics.unproject(pixels[..., 0], pixels[..., 1], z))

    def contains(self, pixels: Array) -> Array:
        camera, x, y = self.frame.intrinsics, pixels[..., 0], pixels[..., 1]
        inside: Array = (x > -0.5) & (y > -0.5) & (x < camera.width - 0.5) & (y < camera.height - 0.5)
        return inside

    @cached_property
    def grid(self) -> tuple[Array, Array]:
        """300 pixels that cover the image evenly, and their depths, which are guessed where they are unknown."""
        camera = self.frame.intrinsics
        across, down = np.linspace(8, camera.width - 8, 20), np.linspace(8, camera.height - 8, 15)
        pixels = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
        depths = self.depths_at(pixels)
        return pixels, np.where(depths > 0, depths, np.median(depths[depths > 0]) if depths.any() else GUESSED_RANGE)


def _sample(image: Array, pixels: Array, method: int) -> Array:
    places = np.asarray(pixels, np.float32).reshape(-1, pixels.shape[-2], 2)
    values = cv2.remap(image, places, None, method, borderMode=cv2.BORDER_REPLICATE)
    shaped: Array = values.reshape(pixels.shape[:-1] + image.shape[2:])
    return shaped


class Odometer:
    def __init__(self) -> None:
        self.last: PosedFrame | None = None
        self.to_world = np.eye(4)
        self.usual_detail = 0.0

    def update(self, frame: Frame) -> PosedFrame:
        halved = cv2.resize(frame.colour, None, fx=0.5, fy=0.5)
        soft = cv2.GaussianBlur(halved, (3, 3), 0.5)  # a third of pyrDown's time
        if frame.correction is not None:
            self.to_world = frame.correction.at(frame.stamp_ns) @ self.to_world
        pose, to_world = (
            (np.eye(4), None) if frame.pose is None else (invert(self.to_world) @ frame.pose, self.to_world)
        )
        posed = PosedFrame(frame, pose, to_world, soft, self._focus(soft), np.ones(3, np.float32), 0, 0)
        self.last = posed if self.last is None else _following(self.last, posed)
        return self.last

    def repeat(self, stamp_ns: int) -> PosedFrame:
        """Returns the last frame again, under a later stamp."""
        assert self.last
        self.last = replace(self.last, frame=replace(self.last.frame, stamp_ns=stamp_ns))
        return self.last

    def _focus(self, soft: Array) -> float:
        """Compares fine detail with coarse, which blur spares, and the result with what this camera usually gives."""
        grey = cv2.cvtColor(soft, cv2.COLOR_RGB2GRAY)
        fine, coarse = (cv2.meanStdDev(cv2.Laplacian(g, cv2.CV_16S))[1].item() for g in (grey, cv2.pyrDown(grey)))
        detail = (fine + 0.1) / (coarse + 0.1)
        self.usual_detail += (detail - self.usual_detail) * (0.05 if self.usual_detail else 1)
        return float(min(detail / self.usual_detail, 1) ** 2)


def _following(last: PosedFrame, posed: PosedFrame) -> PosedFrame:
    """Adds to a frame what can be told only by comparing it with the one before."""
    if posed.to_world is None:
        turn, parallax = _turn(last.soft, posed.soft, posed.frame.intrinsics)
        pose = last.pose @ turn
    else:
        pose, parallax = posed.pose, float(np.linalg.norm((posed.pose - last.pose)[:3, 3])) / NEAR
    angle = float(np.arccos(np.clip((np.sum(last.pose[:3, :3] * pose[:3, :3]) - 1) / 2, -1, 1)))
    rate = angle / (posed.seconds - last.seconds) if posed.seconds > last.seconds else 0
    posed = replace(
        posed,
        pose=pose,
        sharpness=min(posed.sharpness, 1 / (1 + (rate / BLURRING_TURN) ** 2)),
        light=last.light,
        turned=last.turned + angle,
        parallax=last.parallax + parallax,
    )
    change = _change_of_light(last, posed)
    return posed if change is None else replace(posed, light=last.light * change)


def _change_of_light(before: PosedFrame, after: PosedFrame) -> Array | None:
    """Returns each channel's gain, if most of what both frames show has changed by the same large factor."""
    means = np.array([cv2.mean(each.soft)[:3] for each in (before, after)]) + 1
    if np.abs(np.log(means[1] / means[0])).max() < LIGHT_STEP:
        return None
    after = after.with_depth()
    there = before.pixels_of(after.points_at(*after.grid))[0]
    shared = before.contains(there)
    if shared.mean() < 0.3:
        return None
    ratios = np.log((after.colours_at(after.grid[0])[shared] + 1.0) / (before.colours_at(there)[shared] + 1.0))
    gain: Array = np.median(ratios, axis=0)
    size = np.abs(gain).max()
    alike = (np.abs(ratios - gain).max(axis=1) < 0.4 * size).mean() > 0.6
    return np.exp(gain).astype(np.float32) if size > LIGHT_STEP and alike else None


def _turn(before: Array, after: Array, intrinsics: Intrinsics) -> tuple[Array, float]:
    """Returns the later camera's pose in the earlier one's frame, as the rotation that best explains the flow.

    What that leaves unexplained gives the parallax.
    """
    turn = np.eye(4)
    old, new = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (before, after))
    # Flow assumes that brightness is constant.
    new = cv2.convertScaleAbs(new, alpha=(cv2.mean(old)[0] + 1) / (cv2.mean(new)[0] + 1))
    corners = cv2.goodFeaturesToTrack(cv2.pyrDown(old), 60, 0.01, 6)
    if corners is None:
        return turn, 0
    moved, found, _ = cv2.calcOpticalFlowPyrLK(old, new, corners * 2, corners * 2, winSize=(13, 13), maxLevel=4)
    kept = found.ravel() > 0
    if kept.sum() < 6:
        return turn, 0
    ones = np.ones(kept.sum())
    rays = [intrinsics.unproject(p[kept, 0, 0], p[kept, 0, 1], ones) for p in (corners * 4, moved * 2)]
    earlier, later = map(normalised, rays)
    weights = np.ones(len(earlier))
    for _ in range(6):  # reweighted, so that hands and carried things count for little
        turn[:3, :3] = best_rotation(later, earlier * weights[:, None])
        errors = np.linalg.norm(later @ turn[:3, :3].T - earlier, axis=1)
        weights = 1 / (errors + 0.003) ** 2
    return turn, 2 * float(np.median(errors))

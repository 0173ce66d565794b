"""Makes flawless pictures what cameras and depth sensors give. Sizes in pixels are for an image 640 wide."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics
from egomem_ros.lab.sim.chance import Rng, log_uniform, pick, ripple


@dataclass(frozen=True)
class Exposure:
    smear: Array  # motion during the exposure, in pixels along x and y
    gain: Array  # for each channel
    softness: float = 0.7
    gamma: float = 1.0
    grain: float = 2.5


def auto_gain(rgb: Array) -> float:
    """Returns the gain by which a camera would bring the picture most of the way to mid-grey."""
    return float((120 / max(rgb[::8, ::8].mean(), 20)) ** 0.6)


def expose(rgb: Array, exposure: Exposure, rng: Rng) -> Array:
    end = np.clip(exposure.smear / 2, -25, 25).round().astype(int)
    if end.any():
        reach = np.abs(end)
        kernel = np.zeros(2 * reach[::-1] + 1, np.float32)
        cv2.line(kernel, (reach - end).tolist(), (reach + end).tolist(), (1.0,))
        rgb = cv2.filter2D(rgb, -1, kernel / kernel.sum())
    curve = 255 * (np.linspace(0, 1, 256)[None, :, None] * exposure.gain) ** exposure.gamma
    rgb = cv2.LUT(cv2.GaussianBlur(rgb, (0, 0), exposure.softness), np.clip(curve, 0, 255).astype(np.uint8))
    if not exposure.grain:
        return rgb
    return cv2.add(rgb, cv2.merge([ripple(rng, rgb.shape, 2) * exposure.grain] * 3), dtype=cv2.CV_8U)


def degrade_colour(rgb: Array, rng: Rng) -> Array:
    """Applies any camera: blur that is sometimes heavy, uneven light, poor exposure, noise and JPEG."""
    scale = rgb.shape[1] / 640
    smear = rng.normal(0, pick(rng, [0, 0, 2, 4, 10]) * scale, 2)
    gain = np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.03, 3)) * auto_gain(rgb)
    light = np.exp(ripple(rng, rgb.shape, 250 * scale) * rng.uniform(0, 0.2))
    rgb = cv2.multiply(rgb, cv2.merge([light] * 3), dtype=cv2.CV_8U)
    softness, gamma, grain = log_uniform(rng, 0.5, 1.6) * scale, log_uniform(rng, 0.7, 1.35), log_uniform(rng, 0.7, 7)
    exposure = Exposure(smear, gain, softness, gamma, grain)
    jpeg = cv2.imencode(".jpg", expose(rgb, exposure, rng), [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 96))])[1]
    return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))


def _ragged(depth: Array, amount: float, cell: float, rng: Rng) -> Array:
    places: Array = np.indices(depth.shape, np.float32)
    columns, rows = (values + amount * ripple(rng, depth.shape, cell) for values in places[::-1])
    return cv2.remap(depth, columns, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)


def _shadowed(depth: Array, fx: float, baseline: float) -> Array:
    """Returns the pixels that a projector or second camera, `baseline` to the right, cannot see."""
    there = np.arange(depth.shape[1], dtype=np.float32) - fx * baseline / depth
    hidden: Array = there > np.minimum.accumulate(there[:, ::-1], axis=1)[:, ::-1] + 0.5
    return hidden


def _dropouts(rgb: Array, scale: float, rng: Rng) -> Array:
    """Black surfaces return too little light."""
    patches = ripple(rng, rgb.shape, 9 * scale)
    lost: Array = (patches > 2.9) | ((cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) < 22) & (patches > 0.3))
    return lost


def _steps(depth: Array) -> Array:
    steps: Array = cv2.morphologyEx(depth, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) / depth
    return steps


def _reduced(depth: Array, width: int) -> Array:
    width = min(width, depth.shape[1])
    return cv2.resize(depth, (width, depth.shape[0] * width // depth.shape[1]), interpolation=cv2.INTER_AREA)


def structured_light(depth: Array, rgb: Array, k: Intrinsics, rng: Rng) -> Array:
    """Ragged edges, shadows beside them, and whole steps of disparity, as from a Kinect or an Xtion."""
    scale = k.width / 640
    z = _ragged(depth, 1.3 * scale, 6 * scale, rng)
    lost = _shadowed(z, k.fx, 0.04) | _dropouts(rgb, scale, rng) | (z < 0.3) | (z > 6)
    disparity = np.round(350 / z + 0.6 * ripple(rng, z.shape, 10 * scale))
    return np.where(lost, 0, 350 / np.maximum(disparity, 1))


def stereo(depth: Array, rgb: Array, k: Intrinsics, rng: Rng) -> Array:
    """Fat, soft edges and wavy surfaces, as from a RealSense or an OAK."""
    scale = k.width / 640
    z = cv2.erode(_ragged(depth, 2 * scale, 10 * scale, rng), np.ones((3, 3), np.uint8))
    lost = _shadowed(z, k.fx, 0.05) | (ripple(rng, z.shape, 12 * scale) > 2.6) | (z < 0.2) | (z > 9)
    waves = 0.003 * ripple(rng, z.shape, 22 * scale) + 0.0015 * ripple(rng, z.shape, 6 * scale)
    return np.where(lost, 0, 1 / np.maximum(cv2.GaussianBlur(1 / z, (0, 0), 1.5 * scale) + waves, 0.05))


def time_of_flight(depth: Array, rgb: Array, k: Intrinsics, rng: Rng) -> Array:
    """Fine noise, with flying or missing pixels at edges, as from an Azure Kinect or a HoloLens."""
    z = _reduced(depth, 320)
    z = z + (0.0012 + 0.001 * z) * rng.standard_normal(z.shape, np.float32) + 0.003 * ripple(rng, z.shape, 50)
    z[(_steps(z) > 0.05) & (ripple(rng, z.shape, 3) > -0.7)] = 0
    z = cv2.resize(z, depth.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.where(_dropouts(rgb, k.width / 640, rng) | (z > 5), 0, z)


def upsampled(depth: Array, rgb: Array, k: Intrinsics, rng: Rng) -> Array:
    """Smooth, complete and without detail, as from a phone's lidar or a depth network."""
    z = cv2.GaussianBlur(_reduced(depth, pick(rng, [96, 160, 256])), (0, 0), 0.8)
    return cv2.resize(z * (1 + 0.005 * ripple(rng, z.shape, 20)), depth.shape[::-1])


DEPTH_SENSORS: dict[str, Callable[[Array, Array, Intrinsics, Rng], Array]] = {
    sensor.__name__: sensor for sensor in (structured_light, stereo, time_of_flight, upsampled)
}


def misregistered(depth: Array, rng: Rng) -> Array:
    """Shifts and scales depth against colour by a few pixels, as a poor calibration or a late image does."""
    size = np.array(depth.shape[::-1])
    zoom = rng.normal(1, 0.01)
    shift = rng.normal(0, 3.5 * size[0] / 640, 2) + (1 - zoom) * size / 2
    return cv2.warpAffine(depth, np.c_[np.eye(2) * zoom, shift], size.tolist(), flags=cv2.INTER_NEAREST)


def degrade_depth(depth: Array, rgb: Array, intrinsics: Intrinsics, rng: Rng, sensor: str | None = None) -> Array:
    """Returns metres, 0 where unknown. With no `sensor` named it is any, and is sometimes misregistered."""
    measured = DEPTH_SENSORS[sensor or pick(rng, list(DEPTH_SENSORS))](depth, rgb, intrinsics, rng).astype(np.float32)
    return misregistered(measured, rng) if sensor is None and rng.random() < 0.4 else measured

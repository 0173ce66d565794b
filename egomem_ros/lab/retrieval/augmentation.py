"""Makes a flawless view what perception would cut out: small, blurred, in any light, and with a rough mask."""

import math
from functools import cache

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.chance import Rng, log_uniform, ripple
from egomem_ros.lab.sim.noise import Exposure, auto_gain, expose
from egomem_ros.networks.crops import fit
from egomem_ros.retrieval.isolation import cut

SMALLEST, LARGEST = 28, 84  # pixels, of the square around the thing
CUT_OFF = 0.15  # the share of views in which a part is hidden
GAIN, CAST, FADING = 0.15, 0.022, 0.12  # the spreads of the logarithms of brightness, tint and saturation
_LEVELS = np.linspace(0, 1, 256, dtype=np.float32)
_NOISE_SIDE = 512


def degraded(
    view: Array, rng: Rng, sharp: bool = False, warp: float = 0.06, largest: int = LARGEST
) -> tuple[Array, Array, bool]:
    """Returns a crop, its mask, and whether all of the thing is in it."""
    side = round(log_uniform(rng, 0.7 * largest if sharp else SMALLEST, largest))
    picture = _warped(view, side, warp, rng)
    coverage = cv2.extractChannel(picture, 3)
    colour = _exposed(_recoloured(picture, coverage, rng), sharp, rng)
    mask, whole = _rough_mask(coverage, sharp, rng)
    return *cut(colour, mask), whole


def query_photo(rgb: Array, subject: Array, rng: Rng) -> Array:
    """Returns mostly a loose, sharp photo of the subject, and sometimes a tight crop of a video frame."""
    from_video = rng.random() < 0.25
    x, y, width, height = cv2.boundingRect(subject.view(np.uint8)) if subject.any() else (0, 0, *subject.shape)
    rim = int(max(width, height) * (rng.uniform(0, 0.08) if from_video else log_uniform(rng, 0.03, 0.5)))
    photo = rgb[max(y - rim, 0) : y + height + rim, max(x - rim, 0) : x + width + rim]
    photo = fit(photo, round(log_uniform(rng, 50, 200))) if from_video else photo
    gain = auto_gain(rgb) * np.exp(rng.normal(0, 0.13) + rng.normal(0, 0.03, 3))
    smear, gamma = rng.normal(0, 2 * from_video, 2), log_uniform(rng, 0.85, 1.18)
    return expose(photo, Exposure(smear, gain, rng.uniform(0.5, 1), gamma, rng.uniform(1, 4)), rng)


def _warped(view: Array, side: int, amount: float, rng: Rng) -> Array:
    while side < 0.55 * len(view):
        view = cv2.pyrDown(view)
    linear = (np.diag(rng.integers(2, size=2) * 2 - 1) + rng.uniform(-amount, amount, (2, 2))) * side / len(view)
    matrix = np.column_stack([linear, (side - 1 - linear.sum(axis=1) * (len(view) - 1)) / 2])
    return cv2.warpAffine(view, matrix, (side, side))


def _recoloured(picture: Array, coverage: Array, rng: Rng) -> Array:
    """Gives the floor a table's colour, mostly wood's, for blur and a loose mask to mix into the thing."""
    wood, *tint = rng.standard_normal(4).tolist()
    floor = np.exp(-abs(wood) * np.array([0, 0.25, 0.55]) if wood > -0.4 else np.multiply(tint, 0.3))
    rgb = cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB)
    ground = cv2.transform(rgb, np.diag(floor * rng.uniform(0.2, 1.6)))
    return cv2.copyTo(rgb, (coverage > 100).view(np.uint8), ground)


def lights(count: int, rng: Rng) -> Array:
    """Returns matrices that change colours as rooms and cameras do: dim or bright, warm or cool, pale or vivid."""
    level, warmth, green, fading = rng.standard_normal((4, count, 1, 1))
    gains = np.exp(GAIN * level + CAST * np.hstack([warmth, green / 2, -1.3 * warmth]))
    saturation = np.exp(FADING * fading)
    matrices: Array = gains * (saturation * np.eye(3) + (1 - saturation) / 3)
    return matrices


def _exposed(colour: Array, sharp: bool, rng: Rng) -> Array:
    """Adds uneven light, blur or a camera's sharpening, a tone curve and noise."""
    side = len(colour)
    shade = np.exp(_noise(side, 40, rng) * np.float32(rng.uniform(0, 0.22)))
    colour = cv2.multiply(colour, cv2.merge([shade] * 3), dtype=cv2.CV_8U)
    along, across = rng.uniform(0.35, 0.7 if sharp else 1.1, 2)
    smear = 1 if sharp or rng.random() < 0.75 else rng.uniform(1, 2.5)
    blurred = cv2.GaussianBlur(colour, (7, 5), along * smear, sigmaY=across)
    colour = cv2.addWeighted(colour, 1.8, blurred, -0.8, 0) if rng.random() < 0.15 else blurred
    gamma, haze = math.exp(rng.normal(0, 0.13)), rng.normal(0.005, 0.015)
    curve = (haze + 0.45 * (_LEVELS / 0.45) ** gamma).clip(0, 1) * 255
    grain = cv2.merge([_noise(side, 2, rng) for _ in range(3)])
    return cv2.addWeighted(cv2.LUT(colour, curve), 1, grain, rng.uniform(0.3, 3.5), 0, dtype=cv2.CV_8U)


def _rough_mask(coverage: Array, sharp: bool, rng: Rng) -> tuple[Array, bool]:
    """The discoverer draws on a coarse grid, so it fattens thin things, fills their holes and loses their tips."""
    side = len(coverage)
    soft = cv2.GaussianBlur(coverage.astype(np.float32), (9, 9), rng.uniform(0.7, 2.2))
    mask = soft * (1 + 0.2 * _noise(side, 8, rng)) > soft.max() * rng.uniform(0.15, 0.6)
    whole = rng.random() > CUT_OFF / (3 if sharp else 1)
    if not whole:
        angle, steps = rng.uniform(0, 2 * np.pi), np.linspace(-1, 1, side, dtype=np.float32)
        along = steps[:, None] * math.sin(angle) + steps * math.cos(angle) + 0.15 * _noise(side, 40, rng)
        visible = mask & (along < rng.uniform(-0.1, 0.5))
        mask = visible if 3 * visible.sum() > mask.sum() else mask
    if rng.random() < 0.06:  # a picture on the thing can be taken for another thing, and left out
        mask = mask & (_noise(side, 16, rng) < 0.8)
    return (mask if mask.any() else np.ones_like(mask)), whole


def _noise(side: int, cell: int, rng: Rng) -> Array:
    """Returns a piece of smooth noise, which is much quicker to cut out than to make."""
    y, x = divmod(int(rng.random() * (_NOISE_SIDE - side) ** 2), _NOISE_SIDE - side)
    return _noise_field(cell)[y : y + side, x : x + side]


@cache
def _noise_field(cell: int) -> Array:
    return ripple(np.random.default_rng(cell), (_NOISE_SIDE, _NOISE_SIDE), cell)

"""Simulated things, each rendered alone from several sides, and things cut out of real photos in the same form.

A view is a square RGBA picture that its thing nearly fills. Alpha is the true mask.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array, Intrinsics, invert, transform
from egomem_ros.lab.sim import oddities, things
from egomem_ros.lab.sim.assets import Assets, is_held_out
from egomem_ros.lab.sim.chance import Rng, log_uniform, pick
from egomem_ros.lab.sim.heaps import OTHER_SIDES
from egomem_ros.lab.sim.models import Model, Paint, Placed, camera_pose, pose_of
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.renderer import Renderer, Still
from egomem_ros.lab.sim.rooms import any_lighting
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.retrieval.isolation import Isolator
from egomem_ros.sensors.images import read_photo

SIDE = 96
FILL = 0.84  # of a view's side
BATCH = 128  # things for each compiled model
SCAN_SHARE = 0.2
HELD_OUT_SHAPES = "packet", "keys", "cable", "charger", "headphones"
KINDS = things.SHAPES | things.HOUSEHOLD | {oddities.assembly: 3}


def is_held_out_kind(name: str) -> bool:
    """The embedding is not trained on these, so that scores can be calibrated on kinds that are new to it."""
    kind = name.removesuffix(" (altered)")
    return kind in HELD_OUT_SHAPES if kind in {shape.__name__ for shape in KINDS} else is_held_out(kind)


def any_thing(p: Palette, held_out: bool) -> Model:
    while True:
        if p.rng.random() < SCAN_SHARE:
            model = things.altered(things.scanned(pick(p.rng, p.assets.scans)), p, 0.25)
        else:
            model = things.generated(p, KINDS)
        if is_held_out_kind(model.name) == held_out:
            return model


def training_views(assets: Assets, seed: int, count: int, sides: int) -> Iterator[Array]:
    """Yields the views of `count` things, none of them held out: every scan, then altered scans and shapes."""
    scans = [path for path in assets.scans if not is_held_out(path.stem)]
    for start in range(0, count, BATCH):
        p, numbers = Palette(assets, np.random.default_rng([seed, start])), range(start, min(start + BATCH, count))
        yield from render(
            [things.scanned(scans[n]) if n < len(scans) else any_thing(p, False) for n in numbers], sides, p.rng
        )


def render(models: Sequence[Model], sides: int, rng: Rng, side: int = SIDE) -> Iterator[Array]:
    """Yields `sides` views of each model on a grey floor, each in its own pose and light."""
    floor = Placed(Model().box((6, 6, 0.02), (0, 0, -0.01), Paint((0.7, 0.7, 0.7), gloss=0)), np.eye(4))
    with Renderer([floor.model, *models], side, side) as renderer:
        for model in models:
            # Parts are labelled by their gloss, which tells `_with_reflections` how much each pixel mirrors.
            glosses = sorted({_gloss(part.paint) for part in model.parts})
            groups = [Model(parts=[part for part in model.parts if _gloss(part.paint) == each]) for each in glosses]
            views = []
            for _ in range(sides):
                pose = _resting_pose(model, rng)
                scene = [floor, *(Placed(group, pose, label) for label, group in enumerate(groups, 1))]
                camera = _close_camera(transform(pose, model.points), side, rng)
                still = renderer.draw(scene, any_lighting(rng, rng.random() ** 2), *camera)
                colour = _with_reflections(still, np.array([0, *glosses], np.float32)[still.instances], rng)
                views.append(np.dstack([colour, (still.instances > 0) * np.uint8(255)]))
            yield np.array(views)


def _gloss(paint: Paint) -> float:
    """Glass is given a little less than its gloss, so that only bare metal has 1."""
    return paint.gloss * (1 if paint.opacity == 1 else 0.9)


def _resting_pose(model: Model, rng: Rng) -> Array:
    side = np.eye(4) if rng.random() < model.upright else pick(rng, OTHER_SIDES)
    size = np.abs(side[:3, :3]) @ model.size
    if size[2] > 2.4 * size[:2].min():  # it would topple
        side = pick(rng, [np.eye(4), OTHER_SIDES[-1]]) if model.size[2] < model.size.max() / 3 else np.eye(4)
    turn = pose_of(yaw=rng.uniform(0, 2 * np.pi)) @ side @ pose_of(-model.centre)
    pose: Array = pose_of((0, 0, 0.001 - transform(turn, model.points)[:, 2].min())) @ turn
    return pose


def _close_camera(points: Array, side: int, rng: Rng) -> tuple[Array, Intrinsics]:
    """Returns a camera that looks down at the points, with a lens that frames them."""
    size, centre = np.ptp(points, axis=0), (points.min(axis=0) + points.max(axis=0)) / 2
    span = float(np.linalg.norm(size))
    rise, distance = rng.uniform(0.45 if size[2] < span / 5 else 0.2, 1.3), max(span * log_uniform(rng, 1.6, 6), 0.15)
    pose = camera_pose(centre + distance * np.array([0, np.cos(rise), np.sin(rise)]), centre, rng.normal(0, 0.2))
    seen = transform(invert(pose), points)
    rays = seen[:, :2] / seen[:, 2:]
    focal = float(FILL * side / np.ptp(rays, axis=0).max())
    cx, cy = (side - 1 - focal * (rays.min(axis=0) + rays.max(axis=0))) / 2
    return pose, Intrinsics(side, side, focal, focal, cx, cy)


def _with_reflections(still: Still, gloss: Array, rng: Rng) -> Array:
    """Mirrors a few lamps and windows in glossy parts. Real metal runs from black to white as it turns."""
    depth = cv2.GaussianBlur(np.log(still.depth, dtype=np.float32), (0, 0), 0.8) * (still.intrinsics.fx / 8)
    normals = np.dstack([cv2.Sobel(depth, -1, 1, 0), cv2.Sobel(depth, -1, 0, 1), np.ones_like(depth)])
    normals /= np.sqrt(np.einsum("ijk,ijk->ij", normals, normals))[..., None]
    lamps = rng.normal((0, -0.4, 1), (0.6, 0.6, 0), (4, 3))
    facing = normals @ (lamps.T / np.linalg.norm(lamps, axis=1)).astype(np.float32)
    lobes = np.exp(np.maximum((facing - 1) * np.array([4, 14, 40, 100], np.float32), -20))
    mirrored = lobes @ (rng.random(4) * (0.4, 0.9, 1.8, 3)).astype(np.float32)
    metal = gloss == 1
    gain = np.where(metal, np.float32(log_uniform(rng, 0.25, 1)) + 2 * mirrored, 1)
    shine = 150 * (gloss + 0.1) * (still.instances > 0) * mirrored * ~metal
    return np.asarray(cv2.convertScaleAbs(still.colour * gain[..., None] + shine[..., None]))


def real_views(photos: Iterable[Path]) -> Iterator[Array]:
    """Yields one view each of up to four things in each photo, as the discoverer outlines them."""
    isolator = Isolator(PerceptionSettings())
    for path in photos:
        picture, regions = isolator.look(read_photo(path.read_bytes()))
        clear = [each for each in regions if each.score > 0.3 and each.mask.sum() > 600 and not each.is_backdrop]
        for region in clear[:4]:
            x, y, width, height = cv2.boundingRect(region.mask.view(np.uint8))
            side = round(max(width, height) / FILL)
            shift = np.array([[1, 0, (side - width) // 2 - x], [0, 1, (side - height) // 2 - y]], float)
            square = cv2.warpAffine(np.dstack([picture, region.mask * np.uint8(255)]), shift, (side, side))
            yield cv2.resize(square, (SIDE, SIDE), interpolation=cv2.INTER_AREA)[None]

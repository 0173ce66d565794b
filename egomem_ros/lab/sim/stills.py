"""Single pictures for training and testing discovery: cluttered rooms from anywhere, and close-ups of one thing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count as counting
from itertools import islice

import numpy as np

from egomem_ros.geometry import Array, Intrinsics, transform
from egomem_ros.lab.sim import figures, furniture, oddities, shapes, things
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import Rng, log_uniform, pick, weighted
from egomem_ros.lab.sim.furniture import Support
from egomem_ros.lab.sim.heaps import Heap
from egomem_ros.lab.sim.meshes import cube
from egomem_ros.lab.sim.models import PERSON, Model, Placed, camera_pose, pointing, pose_of
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.renderer import Renderer, Still
from egomem_ros.lab.sim.rooms import Lighting, Room, any_lighting, any_room

BATCH = 192  # stills for each compiled model
VIEWS = 8  # of each arrangement
ARRANGEMENTS = 2  # of each room


@dataclass(frozen=True)
class Setup:
    scene: list[Placed]
    lighting: Lighting
    pose: Array
    intrinsics: Intrinsics


def lens(width: int, height: int, degrees: float) -> Intrinsics:
    """`degrees` is the field of view along the longer side."""
    focal = float(max(width, height) / 2 / np.tan(np.radians(degrees) / 2))
    return Intrinsics(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def rendered(shots: list[Setup]) -> Iterator[Still]:
    width, height = max(shot.intrinsics.width for shot in shots), max(shot.intrinsics.height for shot in shots)
    with Renderer((placed.model for shot in shots for placed in shot.scene), width, height) as renderer:
        for shot in shots:
            yield renderer.draw(shot.scene, shot.lighting, shot.pose, shot.intrinsics)


def in_batches(shots: Callable[[Palette], Iterator[Setup]], assets: Assets, seed: int, count: int) -> Iterator[Still]:
    for start in range(0, count, BATCH):
        palette = Palette(assets, np.random.default_rng([seed, start]))
        yield from rendered(list(islice(shots(palette), min(BATCH, count - start))))


def stills(
    assets: Assets,
    seed: int,
    count: int,
    width: int = 640,
    height: int = 480,
    heaped: bool = False,
    scan_share: float = 0.4,
    odd: bool = False,
) -> Iterator[Still]:
    """Yields views of rooms. When `heaped`, they are near views in which most things touch another.

    When `odd`, they hold `oddities` too.
    """
    return in_batches(lambda p: _room_shots(p, width, height, heaped, scan_share, odd), assets, seed, count)


def close_ups(
    assets: Assets, seed: int, count: int, width: int = 320, height: int = 320, scan_share: float = 0.4
) -> Iterator[Still]:
    """Yields pictures like a user's query, whose subject has label 1."""

    def shots(p: Palette) -> Iterator[Setup]:
        while True:
            yield close_up(things.any_thing(p, scan_share), p, width, height, p.rng.random() ** 2, tumbled=True)

    return in_batches(shots, assets, seed, count)


def close_up(model: Model, p: Palette, width: int, height: int, harshness: float, tumbled: bool = False) -> Setup:
    """Poses the model alone on any surface, before any background, nearly filling the picture."""
    rng, span = p.rng, float(np.linalg.norm(model.size))
    ground = pick(rng, [p.surface, p.surface, p.cloth, p.tiles, p.swatch, p.pale])()
    stage = Model().add(cube(pick(rng, [1.0, 2.0, 4.0]), 4), (span * 7, span * 7, 0.02), (0, 0, -0.01), ground)
    stage.add(cube(2.0, 4), (30, 30, 0.02), (0, 0, -0.7), p.tiles())
    behind = span * rng.uniform(1, 3.5)
    stage.box((span * 14, 0.02, span * 10), (0, -behind, span * 2), pick(rng, [p.photo, p.surface])())
    stance = None if tumbled else pose_of(yaw=rng.uniform(0, 7))
    subject = Heap(Support(np.eye(4), (span, span), 9.0), rng).drop(model, 1, 0.0, stance)
    assert subject is not None
    subject = replace(subject, pose=pose_of(-subject.centre * [1, 1, 0]) @ subject.pose)
    distance = max(span * log_uniform(rng, 1.2, 3.2), 0.15)
    across = span * rng.uniform(0.92, 1.5) * max(width, height) / min(width, height)
    intrinsics = lens(width, height, np.degrees(2 * np.arctan(across / 2 / distance)))
    rise = rng.uniform(0.65 if model.size[2] < span / 6 else 0.15, 1.3)
    eye = subject.centre + distance * np.array([0, np.cos(rise), np.sin(rise)])
    pose = camera_pose(eye, subject.centre + rng.normal(0, span * 0.04, 3), rng.normal(0, 0.1))
    return Setup([Placed(stage, np.eye(4)), subject], any_lighting(rng, harshness), pose, intrinsics)


def _room_shots(p: Palette, width: int, height: int, heaped: bool, scan_share: float, odd: bool) -> Iterator[Setup]:
    rng = p.rng
    stock = [things.any_thing(p, scan_share) for _ in range(180)]
    arms = [pick(rng, [figures.arm, figures.arm, figures.robot_arm])(p) for _ in range(12)]
    standing, boxes, papers = [], [], []
    if odd:
        standing = [oddities.floor_plant(p) for _ in range(8)] + [furniture.chair(p).model for _ in range(8)]
        stock += [oddities.assembly(p) for _ in range(24)] + [oddities.wirework(p) for _ in range(12)]
        stock += [things.generated(p, things.HOUSEHOLD) for _ in range(40)]
        boxes = [oddities.floor_box(p) for _ in range(16)]
        papers = [things.generated(p, {shapes.letter: 3, shapes.magazine: 2, shapes.book: 1}) for _ in range(30)]
    for number in counting():
        if number % ARRANGEMENTS == 0:
            room = any_room(p, middle_table=rng.random() < 0.7)
        scene, busy = _arrange(room, stock, papers, p, heaped)
        for model in standing:  # around the things, so that it shows behind them
            spot = (pick(rng, busy)[1] + rng.normal(0, 1.1, 3)) * [1, 1, 0]
            if room.is_free(spot, 0.25) and rng.random() < 0.7:
                scene.append(Placed(model, pose_of(spot, rng.uniform(0, 2 * np.pi))))
        if boxes:
            scene += _floor_boxes(room, boxes, len(scene), rng)
        for _ in range(VIEWS):
            support, target = pick(rng, busy)
            pose = _viewpoint(room, support, target, rng, near=heaped)
            extras = _intruders(room, pose, target, arms, p)
            lighting = any_lighting(rng, rng.random() ** 1.5)
            degrees = rng.triangular(45, 62, 80 if heaped else 105)
            yield Setup(scene + extras, lighting, pose, lens(width, height, degrees))


def _arrange(
    room: Room, stock: list[Model], papers: list[Model], p: Palette, heaped: bool
) -> tuple[list[Placed], list[tuple[Support, Array]]]:
    """Returns the scene, and the places of the things on its few crowded supports."""
    rng, scene = p.rng, [Placed(room.shell, np.eye(4)), Placed(room.furniture, np.eye(4))]
    busy: list[tuple[Support, Array]] = []
    odds = np.array([{"desk": 5.0, "floor": 1.5}.get(s.kind, 1.0) * s.area for s in room.supports])
    for rank, number in enumerate(rng.choice(len(odds), len(odds), replace=False, p=odds / odds.sum())):
        heap, crowded = Heap(room.supports[number], rng), rank < 3 or not busy
        kind, area = heap.support.kind, heap.support.area
        scene += heap.furnish(p)
        start = len(scene)
        if kind == "shelf" and rng.random() < 0.35:
            books = [model for model in stock if model.name == "book"]
            scene += heap.shelve([books[n] for n in rng.permutation(len(books))], len(scene))
        if papers and crowded and rng.random() < 0.5:
            scene += heap.pile([pick(rng, papers) for _ in range(rng.integers(2, 7))], len(scene))
        crowding = {0.5: 1.0, 1.0: 1.0} if heaped else {0.0: rng.uniform(0.1, 2), 0.5: 1.0, 1.0: rng.uniform(0, 1)}
        wanted = min(4 + area * log_uniform(rng, 22 if heaped else 8, 55), 45) if crowded else rng.poisson(area * 3)
        for n in range(int(wanted)):
            # Every ninth thing starts a new cluster.
            if dropped := heap.drop(pick(rng, stock), len(scene), weighted(rng, crowding) if n % 9 else 0.0):
                scene.append(dropped)
        if crowded:
            busy += [(heap.support, placed.centre) for placed in scene[start:]]
    return scene, busy


def _floor_boxes(room: Room, boxes: list[Model], first_label: int, rng: Rng) -> list[Placed]:
    standing: list[Placed] = []
    for spot in rng.uniform(-1, 1, (16, 3)) * [*room.half, 0]:
        if room.is_free(spot, 0.3) and all(np.linalg.norm(spot - other.pose[:3, 3]) > 0.7 for other in standing):
            standing.append(Placed(pick(rng, boxes), pose_of(spot, rng.uniform(0, 7)), first_label + len(standing)))
    return standing


def _viewpoint(room: Room, support: Support, target: Array, rng: Rng, near: bool) -> Array:
    """Returns the pose of a head, a hand-held or wrist camera, or a floor robot that looks about `target`."""
    odds = {"near": 6, "far": 2, "robot": 3 if target[2] < 0.6 else 0.6, "wrist": 0.8}
    kind = "near" if near else weighted(rng, odds)
    (closest, farthest), (lowest, highest) = {
        "near": ((0.35, 1.3), (target[2] + 0.25, min(target[2] + 1.1, 2.0))),
        "far": ((1.3, 3.2), (0.8, 2.1)),
        "robot": ((0.7, 4.0), (0.15, 0.6)),
        "wrist": ((0.05, 0.45), (target[2] + 0.25, target[2] + 0.7)),
    }[kind]
    if support.kind == "shelf":
        lowest, highest = min(lowest, target[2] + 0.1), min(highest, target[2] + 0.5)
        closest, farthest = closest + 0.3, farthest + 0.3
    eye = np.array([0, 0, 1.7])
    for _ in range(40):
        angle, distance = rng.normal(0, 0.5 if support.kind == "shelf" else 1.2), rng.uniform(closest, farthest)
        spot = target + distance * support.pose[:3, :3] @ [np.sin(angle), np.cos(angle), 0]
        spot[2] = lowest + rng.random() * (highest - lowest)
        if room.is_free(spot) and room.is_clear(spot, target):
            eye = spot
            break
    stray = 0.12 if near else pick(rng, [0.1, 0.1, 0.1, 0.2, 0.2, 0.2, 0.6])
    aim = (2 * target + support.pose[:3, 3]) / 3 + rng.normal(0, stray * np.linalg.norm(target - eye), 3) * [1, 1, 0.6]
    return camera_pose(eye, aim, rng.normal(0, 0.1) if rng.random() < 0.85 else rng.uniform(-np.pi, np.pi))


def _intruders(room: Room, pose: Array, target: Array, arms: list[Model], p: Palette) -> list[Placed]:
    """Sometimes an arm reaches into view, or a person stands in it."""
    rng, extras = p.rng, []
    if rng.random() < 0.2:
        palm = pose[:3, 3] + (target - pose[:3, 3]) * rng.uniform(0.55, 0.95) + rng.normal(0, 0.06, 3) + [0, 0, 0.06]
        if np.linalg.norm(palm - pose[:3, 3]) < 1.2:
            beside = pick(rng, [-1, 1]) * rng.uniform(0.25, 0.7)
            shoulder = transform(pose, np.array([beside, rng.uniform(-0.1, 0.4), 0.1]))
            arm, twist = pick(rng, arms), pose_of(yaw=rng.uniform(0, 7))
            extras.append(Placed(arm, pointing(palm, shoulder - palm) @ twist, PERSON))
    spot = (target + rng.normal(0, 0.6, 3)) * [1, 1, 0]
    if rng.random() < 0.3 and room.is_free(spot) and np.linalg.norm((spot - pose[:3, 3])[:2]) > 0.7:
        extras.append(Placed(figures.person(p), pose_of(spot, rng.uniform(0, 7)), PERSON))
    return extras

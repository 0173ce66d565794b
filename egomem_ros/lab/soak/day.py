"""A working day as perception would report it, made up without rendering or networks.

A camera tours a hall of benches for half of each quarter, and is parked before one for the other half. The parked
halves adjoin in pairs, so that it stands still for two hours of eight at a stretch, and quarters stay comparable.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from safetensors.numpy import load_file

from egomem_ros.geometry import Array, Intrinsics, invert, normalised, transform
from egomem_ros.lab.retrieval.filling import FEATURE_SIZE
from egomem_ros.lab.sim.chance import pick, ripple
from egomem_ros.lab.sim.models import camera_pose
from egomem_ros.networks.descriptors import colour_histogram
from egomem_ros.perception.pictures import PICTURE_GAP, THUMBNAIL_GAP
from egomem_ros.records import REID_SIZE, SECOND_NS, Descriptor, Observation, Percept, Thumbnail, View
from egomem_ros.sensors.images import encode_jpeg
from egomem_ros.tracking.weights import SHIPPED, weights_file

CAMERA = Intrinsics(640, 480, 525.0, 525.0, 319.5, 239.5)
SMALL = CAMERA.resized(160, 120)
START_NS = 1_700_000_000 * SECOND_NS
TOP, BENCH_GAP, ON_A_BENCH = 0.75, 3.0, 10
SLOTS = np.array([(x, y, TOP) for x in (-0.4, -0.2, 0, 0.2, 0.4) for y in (-0.25, 0, 0.25)])
LOOK, TURN = 3.0, 1.0  # seconds at a bench, and between two
PARKED_LOOK = 120.0  # seconds until somebody passes before a parked camera, which ends every tracklet
VIEW_GAP, PARKED_VIEW_GAP, SEARCH_GAP = 2.0, 30.0, 0.5
CHANGE_SHARE = 0.15  # of looks, before which something is moved, put away or brought back
KINDS, ASPECTS = 80, 8


@dataclass(frozen=True)
class _Thing:
    """It has a kind, so it looks somewhat like others; one in twenty has an identical twin."""

    size: Array
    feature: Array
    colours: Array
    reid: Array


@dataclass(frozen=True)
class _Sighting:
    """How a thing appears during one look."""

    number: int
    tracklet: int
    centre: Array
    box: Array
    surface: Array
    enters: float
    leaves: float


class Day:
    """`truth` maps the tracklets of the present look to the numbers of their things."""

    def __init__(self, objects: int, hours: float, rate: float, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self.seconds, self.rate, self.truth = hours * 3600, rate, dict[int, int]()
        # The mean of real descriptors, and shares that give about their cosines: 0.4 for any two, 0.85 for one thing.
        common = load_file(weights_file(SHIPPED, "egomem"))["feature.mean"]
        kinds, self._things = normalised(rng.normal(size=(KINDS, FEATURE_SIZE))), list[_Thing]()
        for number in range(objects):
            feature = common + 0.42 * kinds[rng.integers(KINDS)] + 0.5 * normalised(rng.normal(size=FEATURE_SIZE))
            reid = normalised(rng.normal(size=REID_SIZE))
            own = _Thing(rng.uniform(0.06, 0.13, 3), feature, rng.integers(30, 256, (2, 3)), reid)
            self._things.append(pick(rng, self._things) if number and rng.random() < 0.05 else own)
        self._aspects = normalised(rng.normal(size=(64 * ASPECTS, FEATURE_SIZE)))
        self._benches = np.full((math.ceil(objects / ON_A_BENCH), len(SLOTS)), -1)
        for number in range(objects):
            self._put(number, number // ON_A_BENCH)
        self._put_away: list[int] = []
        # Of the sizes that perception's JPEGs have: 2 kB and 16 kB.
        self._crop = encode_jpeg(self._texture((64, 64), 6), 85)
        self._mask = cv2.imencode(".png", np.ones((64, 64), np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])[1].tobytes()
        self._picture = encode_jpeg(self._texture((360, 480), 17), 70)
        self._frame = self._tracklets = 0

    def _texture(self, shape: tuple[int, int], cell: float) -> Array:
        return cv2.convertScaleAbs(np.dstack([ripple(self._rng, shape, cell) for _ in "rgb"]), alpha=40, beta=128)

    def __len__(self) -> int:
        return round(self.seconds * self.rate)

    def __iter__(self) -> Iterator[Percept]:
        visits = 0
        for eighth, parked in enumerate([False, True, True, False] * 2):
            end = round(len(self) * (eighth + 1) / 8)
            while self._frame < end:
                visits += not parked
                bench = (visits - 1) % len(self._benches)
                if self._rng.random() < CHANGE_SHARE:
                    self._change(bench if parked else None)
                yield from self._look(bench, parked, end)

    def _put(self, number: int, bench: int) -> None:
        free = np.flatnonzero(self._benches[bench] < 0)
        if len(free):
            self._benches[bench, self._rng.choice(free)] = number
        else:
            self._put_away.append(number)

    def _change(self, watched: int | None) -> None:
        """A `watched` bench is only rearranged, so that a parked camera sees as many things at the end as at first."""
        here, there = self._rng.integers(len(self._benches), size=2).tolist() if watched is None else (watched, watched)
        taken, roll = np.flatnonzero(self._benches[here] >= 0), self._rng.random() if watched is None else 1
        if self._put_away and roll < 0.25:
            self._put(self._put_away.pop(0), here)
        elif len(taken):
            slot = self._rng.choice(taken)
            number, self._benches[here, slot] = int(self._benches[here, slot]), -1
            if roll < 0.45:
                self._put_away.append(number)
            else:
                self._put(number, there)

    def _look(self, bench: int, parked: bool, end: int) -> Iterator[Percept]:
        rng, seconds = self._rng, PARKED_LOOK if parked else LOOK
        middle = np.array([*divmod(bench, 20), 0]) * BENCH_GAP
        eye = middle + np.array([0, -0.8, 1.6]) + (0 if parked else rng.uniform(-0.1, 0.1, 3))
        pose = camera_pose(eye, middle + np.array([0, 0, TOP]))
        slots = [(number, middle + slot) for number, slot in zip(self._benches[bench].tolist(), SLOTS) if number >= 0]
        sights = [self._sight(number, base, pose, seconds) for number, base in slots]
        self.truth = {sight.tracklet: sight.number for sight in sights}
        thumbnail, drift = self._thumbnail(sights, pose), rng.normal(0, 0.006, 3)
        pose[:3, 3] += drift
        last = dict[object, float]()

        def due(what: object, gap: float) -> bool:
            if is_due := t - last.get(what, -math.inf) >= gap:
                last[what] = t
            return is_due

        for step in range(min(round((seconds + TURN) * self.rate), end - self._frame)):
            t = step / self.rate
            searched, gap = due("search", SEARCH_GAP), PARKED_VIEW_GAP if parked else VIEW_GAP
            observations = tuple(
                self._observe(sight, drift, searched, due(sight.tracklet, gap))
                for sight in sights
                if sight.enters <= t < sight.leaves
            )
            stamp_ns = START_NS + round(self._frame * SECOND_NS / self.rate)
            self._frame += 1
            yield Percept(
                *(stamp_ns, "camera", 1, (CAMERA.width, CAMERA.height), pose, "map", observations, searched),
                thumbnail=thumbnail if t < seconds and due("thumbnail", THUMBNAIL_GAP) else None,
                picture=self._picture if observations and due("picture", PICTURE_GAP) else None,
            )

    def _sight(self, number: int, base: Array, pose: Array, seconds: float) -> _Sighting:
        size = self._things[number].size
        centre = base + np.array([0, 0, size[2] / 2])
        near = transform(invert(pose), centre) - np.array([0, 0, size.mean() / 2])
        half = np.array([size[0], size[2], 0]) / 2
        box = np.array(CAMERA.project(np.array([near - half, near + half]))).T.ravel()
        surface = transform(pose, near + half * self._rng.uniform(-0.7, 0.7, (32, 3)))
        self._tracklets += 1
        return _Sighting(
            number,
            self._tracklets,
            centre,
            box,
            surface,
            self._rng.uniform(0, 0.7),
            seconds - self._rng.uniform(0, 0.4),
        )

    def _thumbnail(self, sights: list[_Sighting], pose: Array) -> Thumbnail:
        """A bare top, and each thing as a card that faces the camera."""
        rows, columns = np.indices((SMALL.height, SMALL.width))
        falls = SMALL.unproject(columns, rows, np.ones(rows.shape)) @ pose[2, :3]
        depth = ((TOP - pose[2, 3]) / falls).astype(np.float32)
        colour = np.full((*depth.shape, 3), (150, 120, 90), np.uint8)
        for sight in sights:
            x0, y0, x1, y1 = np.maximum(sight.box * SMALL.width / CAMERA.width, 0).round().astype(int)
            depth[y0:y1, x0:x1] = transform(invert(pose), sight.surface[0])[2]
            colour[y0:y1, x0:x1] = self._things[sight.number].colours[0]
        return Thumbnail(SMALL, colour, depth)

    def _observe(self, sight: _Sighting, drift: Array, searched: bool, viewed: bool) -> Observation:
        x0, y0, x1, y1 = sight.box.tolist()
        position = sight.centre + drift + self._rng.normal(0, 0.003, 3)
        return Observation(
            *(
                sight.tracklet,
                (x0, y0, x1, y1),
                0.9,
                round((x1 - x0) * (y1 - y0)),
                position,
                self._things[sight.number].size,
            ),
            truncated=False,
            discovered=searched or viewed,
            view=self._view(sight.number) if viewed else None,
            surface=sight.surface + drift if viewed else None,
        )

    def _view(self, number: int) -> View:
        rng, thing = self._rng, self._things[number]
        aspect = self._aspects[number % 64 * ASPECTS + rng.integers(ASPECTS)]
        feature = normalised(thing.feature + 0.3 * aspect + 0.22 * normalised(rng.normal(size=FEATURE_SIZE)))
        pixels = thing.colours[[0] * 11 + [1] * 5] * rng.uniform(0.85, 1.1) + rng.normal(0, 8, (16, 3))
        histogram = colour_histogram(np.clip(pixels, 0, 255).astype(np.uint8)[None], None)
        reid = normalised(thing.reid + 0.4 * normalised(aspect[:REID_SIZE]))
        descriptor = Descriptor(feature.astype(np.float32), histogram, reid.astype(np.float32))
        return View(descriptor, self._crop, self._mask, rng.uniform(0.5, 1))

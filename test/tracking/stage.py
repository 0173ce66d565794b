"""Tables seen from above, with blocks on them, as a perfect perception would report them."""

import itertools
import tempfile
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import Intrinsics, invert, normalised, transform
from egomem_ros.memory.finder import Finder
from egomem_ros.memory.memory import Memory
from egomem_ros.networks.descriptors import colour_histogram
from egomem_ros.queries import Query
from egomem_ros.records import Descriptor, Observation, Percept, Recollection, Thumbnail, View
from egomem_ros.settings import load_settings
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.tracker import Tracker

CAMERA = Intrinsics(160, 120, 110, 110, 79.5, 59.5)
TABLE = 150, 120, 90
COLOURS = [(200, 30, 30), (30, 160, 40), (30, 50, 200), (230, 220, 40), (200, 40, 200), (40, 210, 220), (240, 240, 240)]
SPOTS = [(-0.4, -0.25), (0.0, -0.28), (0.42, -0.2), (-0.38, 0.25), (0.05, 0.2), (0.4, 0.27)]


@dataclass(eq=False)
class Block:
    kind: int  # blocks of one kind look the same
    x: float
    y: float
    height: float = 0.1
    side: float = 0.1
    turned: float = 0.0  # how different it looks from this side
    marking: int = 0  # what only the re-identification embedding shows

    @property
    def centre(self):
        return np.array([self.x, self.y, self.height / 2])

    @property
    def colour(self):
        return COLOURS[self.kind % len(COLOURS)]

    def descriptor(self, rng):
        front, back = np.random.default_rng(self.kind).normal(size=(2, 384))
        feature = front + self.turned * back + 0.4 * rng.normal(size=384)
        pixels = (self.colour + rng.normal(0, 8, (12, 12, 3))).clip(0, 255).astype(np.uint8)
        front, back = np.random.default_rng([self.kind, self.marking]).normal(size=(2, 128))
        reid = normalised(front + self.turned * back + 0.3 * rng.normal(size=128)).astype(np.float32)
        return Descriptor(normalised(feature).astype(np.float32), colour_histogram(pixels, None), reid)


def blocks(count=6, table=0.0, first_kind=0):
    return [Block(first_kind + n, table + x, y) for n, (x, y) in enumerate(SPOTS[:count])]


class Stage:
    """Tables stand 3 m apart along x. `world` takes true positions to the frame that the tracker is told."""

    def __init__(self, things, recollection=None, **settings):
        self.things, self.tracker = things, Tracker(TrackerSettings(**settings), recollection or Recollection())
        self.rng, self.tracklets = np.random.default_rng(0), itertools.count()
        self.stamp_ns, self.world, self.stream_id = 10**18, np.eye(4), 0
        self.events, self.updates, self.last = [], [], {}

    def visit(self, table=0.0, seconds=3.0, alter=lambda percept: percept, unseen=()):
        """Returns the id that each block on the table has at the end."""
        shown = self.shown(table, unseen)
        self.stamp_ns += 5 * 10**9
        for frame in range(round(seconds * 5)):
            ids = self.feed(alter(self.percept(table, shown, frame)), shown)
        return ids

    def turn_in_view(self, block, table):
        """A visit in which a block comes round to show its front."""
        shown, turned = self.shown(table), block.turned
        self.stamp_ns += 5 * 10**9
        for frame in range(40):
            block.turned = turned * max(1 - frame / 20, 0)
            self.feed(self.percept(table, shown, frame), shown)

    def shown(self, table=0.0, unseen=()):
        return {next(self.tracklets): each for each in self.things if abs(each.x - table) < 1 and each not in unseen}

    def feed(self, percept, shown):
        update = self.tracker.update(percept)
        self.events += update.events
        self.updates.append(update)
        self.last |= {each.object_id: (each, shown[each.observation.tracklet]) for each in update.sightings}
        return {shown[each.observation.tracklet]: each.object_id for each in update.sightings}

    def percept(self, table, shown, frame, camera="head"):
        self.stamp_ns += 2 * 10**8
        pose = np.diag([1.0, -1, -1, 1])
        pose[:3, 3] = table, 0, 1
        observations = tuple(self.observation(tracklet, block, pose, frame) for tracklet, block in shown.items())
        thumbnail, searched = self.thumbnail(pose), frame % 2 == 0
        return Percept(
            self.stamp_ns,
            camera,
            self.stream_id,
            (640, 480),
            self.world @ pose,
            "map",
            observations,
            searched,
            thumbnail,
        )

    def observation(self, tracklet, block, pose, frame):
        grid = np.array([(x, y, 0.5) for x in (-0.4, -0.15, 0.15, 0.4) for y in (-0.4, -0.15, 0.15, 0.4)])
        extent = np.array([block.side, block.side, block.height])
        u, v = np.multiply(CAMERA.project(transform(invert(pose), block.centre)), 4)
        half = block.side * 220
        position = transform(self.world, block.centre + self.rng.normal(0, 0.004, 3))
        seen = Observation(
            tracklet, (u - half, v - half, u + half, v + half), 0.9, 2500, position, extent, False, frame % 2 == 0
        )
        if frame % 4:
            return seen
        view = View(block.descriptor(self.rng), b"", b"", 0.9)
        return replace(seen, view=view, surface=transform(self.world, block.centre + grid * extent))

    def thumbnail(self, pose):
        rows, columns = np.indices((CAMERA.height, CAMERA.width))
        depth, colour = np.ones(rows.shape, np.float32), np.full((*rows.shape, 3), TABLE, np.uint8)
        for block in sorted(self.things, key=lambda each: each.height):
            if abs(block.x - pose[0, 3]) < 1:
                tops = transform(pose, CAMERA.unproject(columns, rows, np.full(rows.shape, 1 - block.height)))
                inside = (np.abs(tops - block.centre)[..., :2] < block.side / 2).all(axis=-1)
                depth[inside], colour[inside] = 1 - block.height, block.colour
        return Thumbnail(CAMERA, colour, depth)

    def said(self, *kinds):
        return [(event.kind.value, event.object_id) for event in self.events if event.kind.value in kinds]

    def recollection(self):
        """Returns what a memory recalls of all that has been reported."""
        with tempfile.TemporaryDirectory() as folder, Memory(load_settings(memory=f"{folder}/memory.db")) as memory:
            for update in self.updates:
                memory.update(update)
            return memory.recall()

    def restarted(self, things=None, **settings):
        return Stage(self.things if things is None else things, self.recollection(), **settings)


class RememberedStage(Stage):
    def __init__(self, things, folder, **values):
        self.settings = load_settings(memory=f"{folder}/memory.db", **values)
        super().__init__(things, **values)
        self.memory = Memory(self.settings, on_notice=lambda notice: self.tracker.heed(notice))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.memory.close()

    def feed(self, percept, shown):
        ids = super().feed(percept, shown)
        self.memory.update(self.updates[-1])
        return ids

    def restart(self):
        self.tracker = Tracker(self.settings.tracker, self.memory.recall())

    def ask(self, question):
        self.memory.flush()
        with Finder(self.settings) as finder:
            return question(finder)

    def find(self, **query):
        return self.ask(lambda finder: finder.find(Query(**query)).matches[0])


def changed(**fields):
    """Returns an `alter` that replaces fields of every observation."""
    return lambda percept: replace(
        percept, observations=tuple(replace(each, **fields) for each in percept.observations)
    )


def turn(degrees, x=0.0, y=0.0):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]])

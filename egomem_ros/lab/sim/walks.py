"""A seeded walk through a changing room, as the frames that a camera would give, with the truth beside each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from egomem_ros.geometry import Array, invert, transform
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.chance import pick
from egomem_ros.lab.sim.models import Model, Placed, pose_of
from egomem_ros.lab.sim.noise import DEPTH_SENSORS, Exposure, auto_gain, degrade_depth, expose
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.renderer import Renderer, Still
from egomem_ros.lab.sim.rooms import any_lighting
from egomem_ros.lab.sim.script import Script
from egomem_ros.lab.sim.stills import close_up, lens, rendered
from egomem_ros.lab.sim.stories import Story
from egomem_ros.records import SECOND_NS, Frame

START_NS = 1_700_000_000 * SECOND_NS
CAMERA, WORLD = "camera_color_optical_frame", "map"
SHUTTER = 0.012  # seconds


def stamp_of(t: float) -> int:
    return START_NS + round(t * SECOND_NS)


@dataclass(frozen=True)
class Moment:
    """Ids start at 1, and row `id - 1` of an array is that object's."""

    frame: Frame
    instances: Array  # uint16: the id at each pixel, or 0
    centres: Array  # NaN for an object that is not in the room
    extents: Array  # along the world's axes
    present: Array
    held: int  # the id in the hand, or 0
    pose: Array  # the true one; the frame's is an estimate


def bounding_boxes(layout: list[Placed], count: int) -> tuple[Array, Array]:
    """Returns the centre and the extent of each of `count` objects; NaN for those that the layout lacks."""
    centres, extents = np.full((2, count, 3), np.nan)
    for placed in layout:
        if placed.label > 0:
            centres[placed.label - 1] = placed.bounds.mean(0)
            extents[placed.label - 1] = np.ptp(placed.bounds, axis=0)
    return centres, extents


def smear(still: Still, later: Array) -> Array:
    """Returns the pixels by which the middle of the picture has moved when the camera is at a later pose."""
    k = still.intrinsics
    ahead = transform(still.pose, np.array([0, 0, still.depth[k.height // 2, k.width // 2]]))
    return np.asarray(np.subtract(k.project(transform(invert(later), ahead)), [k.cx, k.cy]))


def photo_of(model: Model, p: Palette) -> Array:
    """Returns a query: a loose RGB crop of the thing alone, from any side, on any background."""
    (still,) = rendered([close_up(model, p, 480, 480, p.rng.uniform(0, 0.6))])
    x, y, width, height = cv2.boundingRect(still.instances.astype(np.uint8))
    margin = int(max(width, height) * p.rng.uniform(0.03, 0.3))
    gain = auto_gain(still.colour) * p.rng.uniform(0.9, 1.15) * p.rng.uniform(0.96, 1.04, 3)
    photo = expose(still.colour, Exposure(np.zeros(2), gain), p.rng)
    return photo[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin].copy()


class Walk:
    """`choices` replace fields of the default Script."""

    def __init__(self, assets: Assets, seed: int, **choices: Any) -> None:
        self.assets, self.seed, self.script = assets, seed, Script(**choices)
        script, rng = self.script, np.random.default_rng(seed)
        self.intrinsics = lens(script.width, script.height, script.field_of_view)
        # Drawn even when the script sets them, so that setting them leaves the story as it is.
        harshness, sensor, self._phases = rng.uniform(0, 0.7), pick(rng, list(DEPTH_SENSORS)), rng.uniform(0, 7, 7)
        self._lighting = any_lighting(rng, harshness if script.harshness is None else script.harshness)
        self.depth_sensor = script.depth_sensor or sensor
        self.story = Story(Palette(assets, rng), script, self.intrinsics)
        self.changes = self.story.changes
        self.times = np.arange(round(script.seconds * script.rate)) / script.rate
        models = [item.model for item in self.story.items]
        self.names = {item.id: item.model.name for item in self.story.items}
        self.looks = {item.id: models.index(item.model) + 1 for item in self.story.items}  # twins share one
        self.strangers = list(self.names)[len(models) - script.strangers :]

    def __len__(self) -> int:
        return len(self.times)

    def __iter__(self) -> Iterator[Moment]:
        return self.moments(self.times)

    def moments(self, times: Iterable[float]) -> Iterator[Moment]:
        """Each moment depends on its time alone, so a walk can be thinned, or shared between processes."""
        story, room = self.story, self.story.route.room
        fixed = [Placed(room.shell, np.eye(4)), Placed(room.furniture, np.eye(4))]
        fixed += [placed for fixtures in story.fixtures for placed in fixtures]
        models = [*(placed.model for placed in fixed), *(item.model for item in story.items), story.arm]
        with Renderer(models, self.script.width, self.script.height) as renderer:
            for t in times:
                pose = story.route.camera(t)
                layout, held = story.layout(t, pose)
                still = renderer.draw(fixed + layout, self._lighting, pose, self.intrinsics)
                centres, extents = bounding_boxes(layout, len(story.items))
                present = ~np.isnan(centres[:, 0])
                yield Moment(self._sensed(still, t), still.instances, centres, extents, present, held, pose)

    def estimated_pose(self, t: float) -> Array:
        """Returns the camera's pose as SLAM would give it."""
        waves = np.sin(t * np.array([0.21, 0.17, 0.29, 0.9, 0.7, 0.5]) + self._phases[:6])
        wander = self.script.pose_error * 0.8 * waves
        return self.story.route.camera(t) @ pose_of(wander[:3], *wander[3:] / 2)

    def _sensed(self, still: Still, t: float) -> Frame:
        k, rng = self.intrinsics, np.random.default_rng([self.seed, stamp_of(t)])
        blur = smear(still, self.story.route.camera(t + SHUTTER))
        drift = (1 + 0.12 * np.sin(0.23 * t + self._phases[6])) * (1 + 0.04 * np.sin(0.1 * t) * np.array([1, 0, -1]))
        colour = expose(still.colour, Exposure(blur, drift * auto_gain(still.colour), grain=self.script.grain), rng)
        depth = degrade_depth(still.depth, colour, k, rng, self.depth_sensor)
        size = k.width, k.height
        return Frame(stamp_of(t), CAMERA, colour, k, depth, self.estimated_pose(t), WORLD, colour, size, np.asarray)

    def photo(self, object_id: int, number: int = 0) -> Array:
        """Returns a query for an object. Each `number` gives another."""
        p = Palette(self.assets, np.random.default_rng([self.seed, object_id, number]))
        return photo_of(self.story.items[object_id - 1].model, p)

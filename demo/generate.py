"""Renders the demo: bag/, query.jpg, stranger.jpg and truth.json.

The camera looks at a table and a sideboard, twice each. While it turns back to the table, a shoe is moved from there
to the sideboard.
"""

import argparse
import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.sim import furniture
from egomem_ros.lab.sim.assets import Assets, read_picture
from egomem_ros.lab.sim.bags import write_bag
from egomem_ros.lab.sim.heaps import Heap
from egomem_ros.lab.sim.meshes import cube
from egomem_ros.lab.sim.models import Model, Paint, pose_of
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.rooms import Plan, Room
from egomem_ros.lab.sim.stories import Item, Placement
from egomem_ros.lab.sim.walks import WORLD, Moment, Walk, stamp_of
from egomem_ros.sensors.images import encode_jpeg

SEED, QUERY_PHOTO = 5, 1
SUBJECT, STRANGER = "gso_reebok_ziglite_rush", "gso_craftsman_grip_screwdriver_phillips_cushion"
# Which visit's station each scan starts on, and its x, y and yaw there.
PLACES = {
    SUBJECT: (0, 0.0, 0.1, 1.9),
    "gso_ace_coffee_mug_kristen_16": (0, 0.33, 0.08, 0.4),
    "ycb_sugar_box": (0, -0.27, -0.14, 1.2),
    "ycb_orange": (0, -0.33, 0.12, 0.0),
    "gso_crunch_girl_scouts_candy_bars": (0, 0.2, -0.17, 0.3),
    "gso_threshold_porcelain_pitcher_white": (1, 0.38, -0.06, 0.3),
    "ycb_softball": (1, 0.25, 0.12, 0.0),
    "ycb_pudding_box": (1, -0.33, 0.1, 0.5),
    "gso_germanium_ge132": (1, -0.22, -0.1, 0.0),
    "ycb_j_cups": (1, -0.42, -0.08, 0.0),
}
MOVED_TO = 1, 0.0, 0.06, 4.4
SCRIPT = {
    "seconds": 18.6,
    "stations": 2,
    "dwell": (3.3, 3.3),
    "travel": 1.8,
    "far_share": 0,
    "sweep": 0.4,
    "shake": 0.5,
    "field_of_view": 56,
    "objects": len(PLACES),
    "strangers": 1,
    "scan_share": 1,
    "twin_share": 0,
    "look_alike_share": 0,
    "changes_per_minute": 0,
    "carry_share": 0,
    "depth_sensor": "structured_light",
    "harshness": 0.25,
    "grain": 0,
}


def corner(p: Palette) -> Room:
    """A living room's corner, in calm colours."""
    woods = [Paint(texture=read_picture(path)) for path in p.assets.textures if path.stem.startswith("wood")]
    wall, white, plan = Paint((0.92, 0.9, 0.84)), Paint((0.9, 0.9, 0.9)), Plan()
    shell = Model().add(cube(4.0, 8), (4.4, 4.4, 0.1), (0, 0, -0.05), woods[1])
    for yaw in np.arange(4) * np.pi / 2:
        side = Model().add(cube(1.0, 8), (4.4, 0.1, 2.6), (0, -2.25, 1.3), wall)
        shell.include(side.box((4.4, 0.03, 0.1), (0, -2.2, 0.05), white), pose_of(yaw=yaw))
    table, sideboard = furniture.Piece(1.3, 0.7, 0.75), furniture.Piece(1.3, 0.48, 0.85)
    table.model.box((1.3, 0.7, 0.04), (0, 0.35, 0.73), woods[0])
    table.legs(p, 0.72, white)
    sideboard.model.box((1.3, 0.48, 0.03), (0, 0.24, 0.835), woods[3]).box((1.26, 0.44, 0.82), (0, 0.22, 0.41), white)
    for x, z in product((-0.31, 0.31), (0.18, 0.43, 0.68)):
        sideboard.model.box((0.6, 0.02, 0.235), (x, 0.45, z), Paint((0.45, 0.58, 0.62)))
        sideboard.model.box((0.14, 0.03, 0.014), (x, 0.47, z), Paint((0.2, 0.2, 0.2)))
    plan.place(table.top(0.75), pose_of((-0.15, -2.18, 0)))
    plan.place(sideboard.top(0.85), pose_of((2.18, 0.1, 0), np.pi / 2))
    plan.whole.model.include(furniture.lamp(p).model, pose_of((1.85, -2.1, 0)))
    return plan.room(np.array([2.2, 2.2]), shell)


def direct(walk: Walk, subject: Item) -> float:
    """Sets the scans in their places, and returns when the subject is moved."""
    story, visits = walk.story, walk.story.route.visits

    def stay(item: Item, since: float, visit: int, x: float, y: float, yaw: float) -> Placement:
        station = visits[visit].station
        support = story.route.supports[station]
        near = (support.pose @ (x, y, 0, 1))[:3]
        return Placement(since, station, Heap(support, story.rng).drop(item.model, item.id, 0, pose_of(yaw=yaw), near))

    for item in story.items:
        item.stays[1:] = [stay(item, -1.0, *PLACES[item.model.name])] if item.model.name in PLACES else []
    t = visits[1].departure + walk.script.travel / 2
    story.record("moved", t, {subject: stay(subject, t, *MOVED_TO)})
    assert all(story.is_hidden(stay.placed, t) for stay in subject.stays if stay.placed)
    return t


def coarsened(depth: Array | None) -> Array:
    """Rounds depth to steps of 6 mm at a metre, so that the bag fits in 10 MB."""
    assert depth is not None
    smooth = cv2.medianBlur(depth, 5)
    return np.where(smooth > 0, 170 / np.round(170 / np.maximum(smooth, 0.1)), 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scans", type=Path, required=True)
    parser.add_argument("--textures", type=Path, required=True)
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    args = parser.parse_args()
    textures = Assets.load(args.scans, args.textures, split="all").textures
    scans = tuple(args.scans / f"{name}.obj" for name in (*PLACES, STRANGER))
    walk = Walk(Assets(scans, textures), SEED, room=corner, **SCRIPT)
    ids = {name: number for number, name in walk.names.items()}
    subject = ids[SUBJECT]
    moved = direct(walk, walk.story.items[subject - 1])
    places, sightings = [], []

    def watched() -> Iterator[Moment]:
        for moment in walk:
            places.append(moment.centres.round(3))
            x, y, width, height = cv2.boundingRect((moment.instances == subject).astype(np.uint8))
            if width:
                sightings.append({"stamp_ns": moment.frame.stamp_ns, "box": [x, y, x + width, y + height]})
            yield replace(moment, frame=replace(moment.frame, depth=coarsened(moment.frame.depth)))

    shutil.rmtree(args.out / "bag", ignore_errors=True)
    write_bag(walk, args.out / "bag", watched(), quality=75)
    (args.out / "query.jpg").write_bytes(encode_jpeg(walk.photo(subject, QUERY_PHOTO), 90))
    (args.out / "stranger.jpg").write_bytes(encode_jpeg(walk.photo(ids[STRANGER]), 90))
    truth = {
        "frame_id": WORLD,
        "frames": len(walk),
        "query": SUBJECT,
        "stranger": STRANGER,
        "first_position": places[0][subject - 1].tolist(),
        "moved_ns": stamp_of(moved),
        "position": places[-1][subject - 1].tolist(),
        "last_sighting": sightings[-1],
        "objects": {name: at.tolist() for name, at in zip(walk.names.values(), places[-1]) if np.isfinite(at).all()},
    }
    (args.out / "truth.json").write_text(json.dumps(truth, indent=1) + "\n")


if __name__ == "__main__":
    main()

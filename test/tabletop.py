"""A camera that looks down at coloured tiles above a patterned table, with exact masks and depth."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import Intrinsics
from egomem_ros.records import Frame, Instance

CAMERA = Intrinsics(320, 240, 260.0, 260.0, 159.5, 119.5)
RAYS = CAMERA.unproject(*np.meshgrid(np.arange(320.0), np.arange(240.0)), np.ones((240, 320)))
TABLE = cv2.resize(np.random.default_rng(0).integers(100, 150, (80, 80), np.uint8), (800, 800))


@dataclass(frozen=True)
class Tile:
    centre: tuple
    colour: tuple
    half: float = 0.06


RED, BLUE = Tile((-0.1, 0, 0.1), (220, 30, 30)), Tile((0.03, 0, 0.1), (20, 40, 200))


def looking_down(x=0.0, turn=0.0):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_euler("xy", [np.pi, turn]).as_matrix(), (x, 0, 1)
    return pose


def instance(mask, score=0.9):
    x, y, width, height = cv2.boundingRect(mask.astype(np.uint8))
    return Instance((x, y, x + width, y + height), mask[y : y + height, x : x + width], score, "tile")


def shoot(number, tiles, pose=None, detect=lambda masks: map(instance, masks)):
    """Returns frame `number` of a 10 Hz camera. `detect` turns the true masks into the frame's detections."""
    pose = looking_down() if pose is None else pose
    rays, eye = RAYS @ pose[:3, :3].T, pose[:3, 3]
    depth = np.clip(-eye[2] / np.minimum(rays[..., 2], -0.01), 0, 8)
    on_table = ((eye + rays * depth[..., None])[..., :2] * 200 + 400).astype(int) % 800
    colour = np.repeat(TABLE[on_table[..., 1], on_table[..., 0]][..., None], 3, axis=2)
    labels = np.zeros(depth.shape, int)
    for label, tile in enumerate(tiles, 1):
        z = (tile.centre[2] - eye[2]) / np.minimum(rays[..., 2], -0.01)
        local = (eye + rays * z[..., None] - tile.centre)[..., :2] / tile.half
        hit = (np.abs(local).max(axis=2) < 1) & (z < depth)
        depth[hit], colour[hit], labels[hit] = z[hit], tile.colour, label
        colour[hit & (np.abs(local).max(axis=2) < 0.3)] = 240
    masks = [labels == label for label in range(1, len(tiles) + 1) if (labels == label).sum() > 50]
    stamp_ns, depth = 10**18 + number * 10**8, depth.astype(np.float32)
    return Frame(stamp_ns, "eye", colour, CAMERA, depth, pose, "map", colour, (320, 240), np.asarray, (*detect(masks),))

"""How a hand takes hold of a thing, and moves and turns it."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from egomem_ros.geometry import Array, invert, transform
from egomem_ros.lab.sim.figures import Arm
from egomem_ros.lab.sim.models import PERSON, Model, Placed, pointing, pose_of
from egomem_ros.lab.sim.routes import ease

SWAY = np.array([0.11, 0.05, 0.1])  # metres each way, in the optical frame
TWIST = 1.5  # radians each way, which is about the range of a forearm
SLOWEST, FASTEST = 0.25, 0.6  # swings a second
OPEN, WIDEST_GRIP, FIST = 0.1, 0.45, 1.1  # the bend of a finger's joints
BONE, PALM = 0.03, 0.017  # metres: a finger's bone, and half the palm's thickness

Limb = Arm | Model  # a robot's gripper has one pose


def posed(limb: Limb, curl: float) -> Model:
    return limb.posed(curl) if isinstance(limb, Arm) else limb


def fidget(start: float, t: float) -> tuple[Array, Array]:
    """Returns the offset and the forearm's twist, at time `t`, of the carry that began at `start`."""
    rng = np.random.default_rng(round(start * 1000))
    swings = np.sin(2 * np.pi * (rng.uniform(SLOWEST, FASTEST, 4) * t + rng.random(4)))
    return SWAY * swings[:3], TWIST * swings[3]


def twisted(thing: Placed, shoulder: Array, twist: float | Array) -> Placed:
    """Turns a thing about the line from its centre to the shoulder, as the hand that holds it turns."""
    axis, turn = shoulder - thing.centre, pose_of(thing.centre)
    turn[:3, :3] = Rotation.from_rotvec(twist * axis / np.linalg.norm(axis)).as_matrix()
    return replace(thing, pose=turn @ pose_of(-thing.centre) @ thing.pose)


def grasp(limb: Limb, thing: Placed, shoulder: Array, twist: float | Array = 0.0, reached: float = 1.0) -> Placed:
    """Returns the arm with its palm on the thing, from above at a `twist` of 0, and its fingers around it.

    Until `reached` is 1, the hand is on its way from the shoulder, and it closes at the end of the way.
    """
    frame = pointing(thing.centre, shoulder - thing.centre) @ pose_of(yaw=float(twist))
    points = transform(invert(frame) @ thing.pose, thing.model.points)
    # A large thing is taken by its near end, so that the forearm does not pass through it.
    along = max(points[:, 2].max() - 0.03, 0.02)
    section = points[points[:, 2] > min(along, points[:, 2].max()) - 0.06]
    palm = transform(frame, np.array([section[:, 0].min() - PALM, np.median(section[:, 1]), along]))
    frame[:3, 3] = shoulder + (palm - shoulder) * max(ease(reached), 0.05)
    around = np.clip(BONE / (np.ptp(section[:, 0]) / 2 + 0.015), WIDEST_GRIP, FIST)
    return Placed(posed(limb, OPEN + (around - OPEN) * ease(3 * reached - 2)), frame, PERSON)

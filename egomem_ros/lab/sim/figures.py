"""Hands, people and robot arms, which are never objects."""

import numpy as np

from egomem_ros.lab.sim.chance import pick
from egomem_ros.lab.sim.meshes import cylinder, pebble
from egomem_ros.lab.sim.models import Model, Paint, pointing
from egomem_ros.lab.sim.palette import Palette

FINGERS = (-0.03, 0.024), (-0.01, 0.03), (0.01, 0.032), (0.03, 0.029)  # where each starts, and the length of its bones


def _skin(p: Palette) -> Paint:
    share = p.rng.random() ** 1.5
    return Paint((1 - share) * np.array([0.93, 0.72, 0.62]) + share * np.array([0.3, 0.18, 0.12]), gloss=0.1)


class Hand:
    """Its palm is at the origin, its wrist towards +z, and its fingers curl towards +x."""

    def __init__(self, p: Palette, skin: Paint) -> None:
        self.skin, self.curl, self._quirks = skin, p.rng.uniform(0.05, 0.8), p.rng.normal(0, 0.12, (4, 2))

    def posed(self, curl: float) -> Model:
        """`curl` is the bend of each joint, in radians. The thumb closes against the fingers."""
        model = Model().add(pebble(0.7), (0.034, 0.085, 0.11), (0, 0, 0.01), self.skin)
        for (y, length), quirks in zip(FINGERS, self._quirks):
            joint = np.array([0, y, -0.035])
            for angle in np.cumsum(curl + np.append(quirks, 0)):
                tip = joint + length * np.array([np.sin(angle), y * 5 * (1 - curl), -np.cos(angle)])
                model.limb(joint, tip, 0.019, self.skin)
                joint = tip
        knuckle = np.array([0.015 + 0.025 * curl, 0.06 - 0.015 * curl, 0.015])
        tip = knuckle + np.array([0.015 + 0.03 * curl, 0.03 - 0.05 * curl, -0.035 + 0.02 * curl])
        return model.limb((0, 0.025, 0.04), knuckle, 0.028, self.skin).limb(knuckle, tip, 0.022, self.skin)


class Arm:
    """A hand at the origin, with its arm along +z. Every pose is made of the same meshes and paints."""

    def __init__(self, p: Palette) -> None:
        self.hand = Hand(p, _skin(p))
        self._cuff, self._sleeve = pick(p.rng, [0.08, 0.12, 0.3, 0.45]), p.cloth()

    def posed(self, curl: float) -> Model:
        skin = self.hand.skin
        model = self.hand.posed(curl).limb((0, 0, 0.06), (0, 0, 0.33), 0.066, skin)
        model.limb((0, 0, 0.3), (0, 0, 0.7), 0.085, skin)
        return model.limb((0, 0, self._cuff + 0.03), (0, 0, 1.15), 0.1, self._sleeve)


def arm(p: Palette) -> Model:
    """An empty hand, in any pose."""
    limb = Arm(p)
    return limb.posed(limb.hand.curl)


def robot_arm(p: Palette) -> Model:
    """A gripper at the origin, with its arm along +z."""
    shell, joints, fingers = p.plain(0.3), p.plain(0.4), pick(p.rng, [p.dark, p.metal])()
    model, gap = Model().add(pebble(0.3), (0.05, 0.13, 0.06), (0, 0, 0.05), joints), p.rng.uniform(0.015, 0.05)
    for side in (-1, 1):
        model.box((0.02, 0.012, 0.09), (0, side * gap, -0.015), fingers)
    start, width = np.array([0, 0, 0.07]), p.rng.uniform(0.05, 0.08)
    for z in (0.2, 0.45, 0.85):
        end = np.array([*p.rng.normal(0, 0.04, 2), z])
        model.rod(start, end, width, shell).add(cylinder(), np.array([1.3, 1.3, 1.5]) * width, end, joints, z * 9, 1.57)
        start, width = end, width * 1.15
    return model


def person(p: Palette) -> Model:
    """Stands at the origin and faces +y."""
    skin, shirt, trousers, shoes = _skin(p), p.cloth(), p.grain(), p.plain(0.2)
    model = Model().add(pebble(0.6), (0.4, 0.24, 0.66), (0, 0, 1.17), shirt).limb((0, 0, 1.45), (0, 0, 1.55), 0.1, skin)
    model.add(pebble(), (0.16, 0.2, 0.23), (0, 0.01, 1.63), skin)
    model.add(pebble(), (0.03, 0.04, 0.05), (0, 0.11, 1.62), skin)
    model.add(pebble(), (0.18, 0.2, 0.2), (0, -0.015, 1.67), Paint(p.rng.uniform(0.05, 0.7) * np.array([1, 0.75, 0.5])))
    for side in (-1, 1):
        stride = p.rng.normal(0, 0.12)
        knee, ankle = (side * 0.1, stride + 0.03, 0.5), (side * 0.12, stride * 1.5, 0.1)
        model.limb((side * 0.09, 0, 0.92), knee, 0.18, trousers).limb(knee, ankle, 0.13, trousers)
        model.add(pebble(0.7), (0.1, 0.27, 0.1), (ankle[0], ankle[1] + 0.06, 0.045), shoes)
        model.add(pebble(), (0.025, 0.01, 0.012), (side * 0.033, 0.1, 1.655), Paint((0.1, 0.08, 0.07)))
        elbow, lift = np.array([side * 0.27, p.rng.uniform(-0.05, 0.15), 1.14]), p.rng.uniform(0, 1.8)
        forearm = np.array([-side * 0.1, np.sin(lift), -np.cos(lift)])
        model.limb((side * 0.2, 0, 1.42), elbow, 0.11, shirt)
        model.limb(elbow, elbow + forearm * 0.25, 0.075, pick(p.rng, [skin, shirt]))
        hand = Hand(p, skin)
        model.include(hand.posed(hand.curl), pointing(elbow + forearm * 0.32, -forearm))
    return model

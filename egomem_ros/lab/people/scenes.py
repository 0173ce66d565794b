"""Composes training pictures. The photos show people close up; a robot sees them far off, and a headset sees arms."""

from collections.abc import Sequence

import cv2
import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery.segments import IGNORED, PERSON
from egomem_ros.lab.people.photos import Labelled
from egomem_ros.lab.sim.chance import Rng, log_uniform, pick, weighted
from egomem_ros.lab.sim.noise import degrade_colour
from egomem_ros.networks.crops import in_grey
from egomem_ros.networks.discovery import HEIGHT, WIDTH

MIDDLE = np.array([WIDTH, HEIGHT]) / 2
MOST_OUTLINES = 25  # where the teacher fails, its mask is speckled


class Composer:
    def __init__(self, photos: Sequence[Labelled], renderings: Sequence[Labelled], rng: Rng) -> None:
        self.rng, self.renderings = rng, renderings
        self.peopled = [photo for photo in photos if 0 < _outlines(photo[1]) <= MOST_OUTLINES] or renderings
        self.empty = [photo for photo in photos if not photo[1].any()] or renderings

    def scene(self) -> Labelled:
        rng = self.rng
        kind = weighted(rng, {"people": 3.5, "crowd": 1.2, "empty": 3, "rendered": 2.3})
        sources = {"empty": self.empty, "rendered": self.renderings}.get(kind, self.peopled)
        colour, labels = self._crowd() if kind == "crowd" else self._framed(pick(rng, sources))
        if sources is not self.peopled and rng.random() < 0.65:
            self._paste_people(colour, labels)
        for _ in range(rng.poisson(1.0)):
            self._paste_thing(colour, labels)
        if kind != "rendered" and rng.random() < 0.6:
            colour = degrade_colour(colour, rng)
        colour = cv2.transform(colour, np.diag(np.exp(rng.normal(-0.1, 0.2) + rng.normal(0, 0.06, 3))))
        return in_grey(colour) if rng.random() < 0.07 else colour, labels

    def _warped(self, source: Labelled, scale: float, to: Array, turned: float, border: int) -> Labelled:
        """At a `scale` of 1 the source covers the picture. Its middle goes `to`, at any angle with odds `turned`."""
        colour, labels = source
        rng, size = self.rng, np.array(labels.shape[::-1])
        angle = rng.uniform(0, 360) if rng.random() < turned else rng.normal(0, 8)
        scale *= (2 * MIDDLE / size).max()
        if scale < 0.7:  # sampling alone would skip pixels
            small = np.maximum(size * scale, 1).astype(int).tolist()
            colour = cv2.resize(colour, small, interpolation=cv2.INTER_AREA)
            labels, size, scale = cv2.resize(labels, small, interpolation=cv2.INTER_NEAREST_EXACT), np.array(small), 1
        linear = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2] * [pick(rng, [-1, 1]), np.exp(rng.normal(0, 0.1))]
        warp = np.c_[linear, to - linear @ size / 2]
        return (
            cv2.warpAffine(colour, warp, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT),
            cv2.warpAffine(labels, warp, (WIDTH, HEIGHT), flags=cv2.INTER_NEAREST, borderMode=border),
        )

    def _framed(self, source: Labelled) -> Labelled:
        scale, to = log_uniform(self.rng, 0.75, 1.7), MIDDLE * self.rng.uniform(0.65, 1.35, 2)
        return self._warped(source, scale, to, 0.15, cv2.BORDER_REFLECT)

    def _crowd(self) -> Labelled:
        """Tiles the picture with small photos, whose people keep their own surroundings."""
        count = pick(self.rng, [2, 2, 4])
        tiles = [
            self._framed(pick(self.rng, pick(self.rng, [self.peopled] * 2 + [self.empty]))) for _ in range(count**2)
        ]
        colour, labels = (
            np.vstack([np.hstack(parts[row : row + count]) for row in range(0, count**2, count)])
            for parts in zip(*tiles)
        )
        return cv2.resize(colour, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), labels[::count, ::count].copy()

    def _paste_people(self, colour: Array, labels: Array) -> None:
        """Pastes one near person or arm, with what they hold, or a few far ones."""
        rng, near = self.rng, self.rng.random() < 0.5
        for _ in range(1 if near else rng.integers(1, 5)):
            scale = log_uniform(rng, 0.5, 1.2) if near else log_uniform(rng, 0.12, 0.5)
            to = MIDDLE * rng.uniform((0.3, 0.8) if near else (0, 0), (1.7, 1.8) if near else (2, 2))
            theirs, marks = self._warped(pick(rng, self.peopled), scale, to, 0.4 if near else 0.05, cv2.BORDER_CONSTANT)
            _paste(colour, labels, theirs, marks, (marks > 0) & (marks != IGNORED))

    def _paste_thing(self, colour: Array, labels: Array) -> None:
        """Pastes a rendered thing, on a person if there is one, or a piece of a photo in the outline of a person.

        Otherwise whatever is held, or whatever is pasted, would be taken for a person.
        """
        rng = self.rng
        to = MIDDLE * rng.uniform(0, 2, 2)
        if rng.random() < 0.35:
            _, marks = self._warped(pick(rng, self.peopled), log_uniform(rng, 0.15, 0.7), to, 0.4, cv2.BORDER_CONSTANT)
            _paste(colour, labels, *self._framed(pick(rng, self.empty)), marks == PERSON)
            return
        theirs, marks = pick(rng, self.renderings)
        areas = np.bincount(marks[::4, ::4].ravel(), minlength=256)[1:PERSON]
        if areas.max() < 60:
            return
        mask = (marks == 1 + pick(rng, np.flatnonzero(areas >= 60).tolist())).view(np.uint8)
        x, y, width, height = cv2.boundingRect(mask)
        if len(spots := np.argwhere(labels[::8, ::8] == PERSON)):
            to = 8.0 * spots[rng.integers(len(spots)), ::-1]
        cut = np.ascontiguousarray(theirs[y : y + height, x : x + width]), mask[y : y + height, x : x + width]
        scale = log_uniform(rng, 0.12, 0.45) * min(width, height) / max(width, height)
        theirs, marks = self._warped(cut, scale, to, 0.5, cv2.BORDER_CONSTANT)
        _paste(colour, labels, theirs, marks, marks > 0)


def _outlines(labels: Array) -> int:
    return len(cv2.findContours((labels == PERSON).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0])


def _paste(colour: Array, labels: Array, their_colour: Array, their_labels: Array, mask: Array) -> None:
    cover = cv2.blur(mask.astype(np.float32), (3, 3))
    colour[:] = cv2.blendLinear(their_colour, colour, cover, 1 - cover)
    np.copyto(labels, their_labels, where=mask)

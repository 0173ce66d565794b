"""Trains the re-identification network to tell whether poor views show the same thing."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from egomem_ros.geometry import Array
from egomem_ros.lab.optimiser import Optimiser, cpu_autocast
from egomem_ros.lab.retrieval.augmentation import degraded, lights
from egomem_ros.lab.sim.chance import Rng
from egomem_ros.networks.reid import COLOUR_BLIND, HEIGHT, WIDTH, aligned
from egomem_ros.networks.reid_network import ReidNetwork
from egomem_ros.records import REID_SIZE

GROUPS, GROUP_SIZE, VIEWS = 16, 4, 3  # a batch has groups of things that look alike, and some views of each thing
GREY_EVERY = 4  # things; one more view of these is grey
GREY_WEIGHT = 0.2
LUMA = np.array([0.299, 0.587, 0.114])
SHARP = 0.35  # the share of crops that are as sharp as a photo
RENEWED = 0.25  # the chance that a crop is degraded anew when it is drawn
LEARNING_RATE, TEMPERATURE = 4e-3, 0.07


def train(network: ReidNetwork, things: Sequence[Array], steps: int, seed: int) -> None:
    """Each thing is an array of one or more RGBA views, as `rendered_views` makes them."""
    rng = np.random.default_rng(seed)
    optimiser = Optimiser(network.train().to(memory_format=torch.channels_last), LEARNING_RATE)
    pool = CropPool(things, rng)
    latest = np.zeros((len(things), REID_SIZE), np.float32)  # as each thing was when last in a batch
    colours = np.array([np.mean([cv2.mean(view, view[..., 3])[:3] for view in each], axis=0) + 8 for each in things])
    for step in (progress := trange(steps, desc="fitting", disable=None)):
        numbers, dyes, natural = map(np.array, zip(*_batch(latest, colours, rng)))
        with cpu_autocast():
            embeddings = network(pool.draw(numbers, dyes))
        coloured, grey = embeddings.split(len(numbers) * VIEWS)
        loss = _loss(coloured) + GREY_WEIGHT * _grey_loss(grey, coloured, torch.from_numpy(numbers))
        optimiser.step(loss, step / steps)
        latest[numbers[natural]] = coloured.detach().view(-1, VIEWS, REID_SIZE).mean(1).numpy()[natural]
        progress.set_postfix(loss=loss.item(), refresh=False)


def _batch(latest: Array, colours: Array, rng: Rng) -> Iterator[tuple[int, Array, bool]]:
    """Yields things, each with a matrix that dyes it, and whether it keeps its own hue.

    Things drawn by chance are soon told apart, and teach nothing. So a group is a thing's nearest neighbours, or any
    things dyed to one colour, among which shape must decide. Its last may be the first again, in another hue.
    """
    leaders = rng.choice(len(latest), min(GROUPS, len(latest) // GROUP_SIZE), replace=False)
    likeness = latest[leaders] @ latest.T + 0.25 * rng.random((len(leaders), len(latest)), np.float32)
    likeness += ~latest.any(axis=1)  # what has not been in a batch yet comes first
    likeness[:, leaders] = -np.inf
    for leader, row in zip(leaders.tolist(), likeness):
        dyed, turned, shade = rng.random() < 0.4, rng.random() < 0.3, rng.uniform(0.55, 1.25)
        odds = np.where(row > -np.inf, rng.random(len(row)), row) if dyed else row
        members = [leader, *np.argpartition(-odds, GROUP_SIZE)[: GROUP_SIZE - 1].tolist()]
        likeness[:, members] = -np.inf
        tone = shade * _hue_turn(turned * rng.uniform(0, 2 * np.pi))
        has_twin = np.ptp(colours[leader]) > 0.4 * colours[leader].max() and rng.random() < 0.5
        for number in members[: GROUP_SIZE - has_twin]:
            gains = np.clip(colours[leader] / colours[number], 0.1, 3) if dyed else np.ones(3)
            yield number, tone * gains, not turned and (number == leader or not dyed)
        if has_twin:
            yield leader, tone @ _hue_turn(rng.choice([-1, 1]) * rng.uniform(0.4, 1.5)), False


def _hue_turn(angle: float) -> Array:
    """Returns the matrix that turns colours about the axis of the greys."""
    matrix: Array = Rotation.from_rotvec(np.full(3, angle / np.sqrt(3))).as_matrix()
    return matrix


class CropPool:
    """The network's inputs. Degrading a view costs as much as learning from it, so each crop serves several times."""

    def __init__(self, things: Sequence[Array], rng: Rng) -> None:
        self._things, self._rng = things, rng
        self._slots = max(VIEWS + 1, *map(len, things))
        self._crops = np.zeros((len(things), self._slots, HEIGHT, WIDTH, 4), np.uint8)
        self._filled = np.zeros((len(things), self._slots), bool)

    def draw(self, numbers: Array, dyes: Array) -> Tensor:
        """Returns `VIEWS` crops of each thing, dyed and lit anew, and then a grey one of every `GREY_EVERY`th."""
        rng, count = self._rng, len(numbers) * VIEWS
        rows = np.r_[np.arange(count) // VIEWS, : len(numbers) : GREY_EVERY]
        columns = np.r_[np.arange(count) % VIEWS, np.full(len(rows) - count, VIEWS)]
        slots = rng.random((len(numbers), self._slots)).argsort(axis=1)[rows, columns]
        colourings = lights(len(rows), rng) @ dyes[rows]
        colourings[count:] = (LUMA @ colourings[count:])[:, None]
        crops = []
        for number, slot, colouring, flip in zip(numbers[rows], slots, colourings, rng.integers(-1, 3, len(rows))):
            matrix = np.eye(4)
            matrix[:3, :3] = colouring
            crop = cv2.transform(self._crop(number, slot), matrix)
            crops.append(crop if flip == 2 else cv2.flip(crop, flip))
        return torch.from_numpy(np.array(crops)).permute(0, 3, 1, 2) / 255

    def _crop(self, number: int, slot: int) -> Array:
        if not self._filled[number, slot] or self._rng.random() < RENEWED:
            views = self._things[number]
            warp = 0.07 if len(views) > 1 else 0.22  # a real photo shows only one side, so it is warped further
            rgb, mask, _ = degraded(views[slot % len(views)], self._rng, self._rng.random() < SHARP, warp)
            self._crops[number, slot], self._filled[number, slot] = aligned(rgb, mask), True
        crop: Array = self._crops[number, slot]
        return crop


def _loss(embeddings: Tensor) -> Tensor:
    owners = torch.arange(len(embeddings)) // VIEWS
    same, logits = owners[:, None] == owners, embeddings @ embeddings.T / TEMPERATURE
    return _contrast(logits, same & ~torch.eye(len(embeddings), dtype=torch.bool), ~same)


def _grey_loss(grey: Tensor, coloured: Tensor, numbers: Tensor) -> Tensor:
    """A thing in another hue is the same thing to a grey photo."""
    photos, views = (functional.normalize(each[:, :COLOUR_BLIND], dim=-1) for each in (grey, coloured))
    same = numbers[::GREY_EVERY, None] == numbers.repeat_interleave(VIEWS)
    return _contrast(photos @ views.T / TEMPERATURE, same, ~same)


def _contrast(logits: Tensor, pairs: Tensor, strangers: Tensor) -> Tensor:
    """Each true pair must outdo its own strangers, and all others too, since one threshold serves every query."""
    bars = logits.masked_fill(~strangers, -torch.inf).logsumexp(1, keepdim=True)
    own, any_other = (functional.softplus(bar - logits)[pairs].mean() for bar in (bars, bars.mean()))
    return (own + any_other) / 2

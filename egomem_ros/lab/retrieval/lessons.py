"""Trains the fingerprint network to tell whether a photo and some poor views show the same thing."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from egomem_ros.geometry import Array
from egomem_ros.lab.optimiser import Optimiser
from egomem_ros.lab.retrieval.portraits import Portrait, any_light, as_cutout, as_view
from egomem_ros.lab.sim.chance import Rng, pick
from egomem_ros.networks.crops import Crop
from egomem_ros.networks.reid import network_input
from egomem_ros.networks.reid_network import ReidNetwork
from egomem_ros.records import REID_SIZE
from egomem_ros.retrieval.photo_search import relit

GROUPS, RIVALS, VIEWS = 12, 4, 2  # a batch has groups of things that look alike, and a photo and views of each thing
LEARNING_RATE, TEMPERATURE = 4e-3, 0.07
LARGEST_VIEW = 70  # pixels; the network sees no more
REPORT_EVERY = 100

logger = logging.getLogger(__name__)


def train(network: ReidNetwork, things: Sequence[Sequence[Portrait]], progress: Iterable[float], seed: int) -> None:
    """Takes a step for each item of `progress`, which runs from 0 to 1. Each thing has one or more portraits."""
    rng = np.random.default_rng(seed)
    optimiser = Optimiser(network.train().to(memory_format=torch.channels_last), LEARNING_RATE)
    latest = np.zeros((len(things), REID_SIZE), np.float32)  # as each thing was when last in a batch
    colours = np.array([np.mean([side.colour[side.mask].mean(axis=0) for side in each], axis=0) + 8 for each in things])
    for step, done in enumerate(progress):
        chosen = _batch(latest, colours, rng)
        crops = [crop for thing, dye in chosen.items() for crop in _crops(things[thing], dye, rng)]
        (prints,) = network(torch.from_numpy(network_input(crops)).contiguous(memory_format=torch.channels_last))
        loss = _loss(prints)
        optimiser.step(loss, done)
        for (thing, dye), own in zip(chosen.items(), prints.detach().split(1 + VIEWS)):
            if (dye == 1).all():
                latest[thing] = own.mean(0).numpy()
        if step % REPORT_EVERY == 0:
            logger.info("step %d: loss %.3f", step, loss.item())


def _batch(latest: Array, colours: Array, rng: Rng) -> dict[int, Array]:
    """Returns things, each with gains that dye it. Things drawn by chance are soon told apart, and teach nothing.

    Simulated colours are spread evenly and real ones are not, so half the groups are dyed to their leader's colour.
    """
    leaders, chosen = rng.choice(len(latest), GROUPS), {}
    likeness = latest[leaders] @ latest.T + 0.06 * rng.gumbel(size=(GROUPS, len(latest)))
    likeness[:, ~latest.any(axis=1)] += 1  # what has not been in a batch yet comes first
    for leader, row in zip(leaders.tolist(), likeness):
        dyed, channels = rng.random() < 0.5, rng.permutation(3) if rng.random() < 0.2 else np.arange(3)
        rivals = rng.choice(len(latest), RIVALS) if dyed else np.argsort(-row)[:RIVALS]
        for thing in (leader, *rivals.tolist()):
            chosen[thing] = np.clip(colours[leader, channels] / colours[thing], 0.1, 4) if dyed else np.ones(3)
    return chosen


def _crops(sides: Sequence[Portrait], dye: Array, rng: Rng) -> Iterator[Crop]:
    """Yields a photo's cut-out and then the views. A mirror image is as good as another thing."""
    mirrored = rng.random() < 0.5
    warp = 0.06 if len(sides) > 1 else 0.2  # a real photo shows only one side, so it is warped further
    for number, side in enumerate(np.resize(rng.permutation(len(sides)), 1 + VIEWS).tolist()):
        portrait = _warped(sides[side], mirrored, warp, rng)
        colour = relit(portrait.colour, dye)
        np.copyto(colour, _ground(rng) if rng.random() < 0.4 else portrait.colour, where=~portrait.mask[..., None])
        portrait, light = replace(portrait, colour=colour), any_light(rng)
        yield as_view(portrait, rng, light, LARGEST_VIEW)[:2] if number else as_cutout(portrait, rng, light)


def _ground(rng: Rng) -> Array:
    """Returns the colour of a table, mostly wood's, for blur and a loose mask to mix into the thing."""
    absorbed = rng.uniform(0, 0.6) * np.array([0, 0.9, 2]) if rng.random() < 0.6 else rng.uniform(0, 1, 3)
    return np.asarray(rng.uniform(40, 255) * np.exp(-absorbed), np.uint8)


def _warped(portrait: Portrait, mirrored: bool, amount: float, rng: Rng) -> Portrait:
    size = np.array(portrait.mask.shape[::-1])
    turn = cv2.getRotationMatrix2D((0, 0), rng.normal(0, pick(rng, [3, 3, 12])), 1)[:, :2]
    linear = turn @ (np.diag([-1 if mirrored else 1, 1]) + rng.uniform(-amount, amount, (2, 2)))
    matrix = np.c_[linear, (size - linear @ size) / 2]
    colour = cv2.warpAffine(portrait.colour, matrix, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
    mask = cv2.warpAffine(portrait.mask.view(np.uint8), matrix, size.tolist()) > 0
    return replace(portrait, colour=colour, mask=mask) if mask.sum() > portrait.mask.sum() / 2 else portrait


def _loss(prints: Tensor) -> Tensor:
    """Each true pair must outdo its own strangers, and all others too, since one threshold serves every query."""
    owners = torch.arange(len(prints)) // (1 + VIEWS)
    same, logits = owners[:, None] == owners, prints @ prints.T / TEMPERATURE
    strangers = logits.masked_fill(same, -torch.inf).logsumexp(1, keepdim=True)
    pairs = same & ~torch.eye(len(prints), dtype=torch.bool)
    own, any_other = (functional.softplus(bar - logits)[pairs].mean() for bar in (strangers, strangers.mean()))
    return (own + any_other) / 2

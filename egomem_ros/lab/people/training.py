"""Fits the head that marks people. The backbone is most of the cost, so each scene's features are computed once."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from egomem_ros.lab.discovery.segments import IGNORED, PERSON
from egomem_ros.lab.optimiser import Optimiser, cpu_autocast, save_weights
from egomem_ros.lab.people.scenes import Composer
from egomem_ros.networks.discovery_backbone import Backbone
from egomem_ros.networks.people_network import PeopleHead

AT_ONCE, BATCH = 4, 8
DROPPED = 0.1  # of the backbone's channels, at each step

Scene = tuple[Tensor, ...]  # colour at half size, the backbone's features and labels, each with its channels last


def train(composer: Composer, count: int, steps: int, out: Path) -> None:
    """Seed torch first."""
    scenes, head = _encoded(composer, count), PeopleHead().to(memory_format=torch.channels_last)
    optimiser = Optimiser(head, 4e-3)
    for step in (progress := trange(steps, desc="fitting", disable=None)):
        drawn = [scenes[n] for n in torch.randint(len(scenes), (BATCH,))]
        halved, tokens, labels = (torch.stack(parts).permute(0, 3, 1, 2) for parts in zip(*drawn))
        with cpu_autocast():
            tokens = functional.dropout2d(tokens if torch.is_autocast_enabled("cpu") else tokens.float(), DROPPED)
            loss = _loss(head(halved / 255, tokens).float(), labels)
        optimiser.step(loss, step / steps)
        progress.set_postfix(loss=loss.item(), refresh=False)
    save_weights(head, out)


@torch.no_grad()
def _encoded(composer: Composer, count: int) -> list[Scene]:
    backbone = Backbone()
    scenes: list[Scene] = []
    for _ in trange(0, count, AT_ONCE, desc="composing scenes", unit_scale=AT_ONCE, disable=None):
        colour, labels = (
            torch.from_numpy(np.stack(parts)) for parts in zip(*(composer.scene() for _ in range(AT_ONCE)))
        )
        planes = colour.permute(0, 3, 1, 2).float()
        with cpu_autocast():
            tokens = backbone(planes / 255).bfloat16()
        halved = functional.avg_pool2d(planes, 2).round().byte()
        scenes += zip(halved.permute(0, 2, 3, 1), tokens.permute(0, 2, 3, 1), labels[:, 2::4, 2::4, None].clone())
    return scenes


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    """A cell of a person counts for more where few others are near it, so that a far one is not given up."""
    targets, known = (labels == PERSON).float(), (labels != IGNORED).float()
    nearby = functional.interpolate(functional.avg_pool2d(functional.avg_pool2d(targets, 8), 5, 1, 2), scale_factor=8)
    weights = known * (1 + 3 * targets * (1 - 3 * nearby).clamp(min=0))
    entropy = functional.binary_cross_entropy_with_logits(logits, targets, weights)
    cover = logits.sigmoid() * known
    dice = 1 - (2 * (cover * targets).sum((1, 2, 3)) + 30) / ((cover + targets).sum((1, 2, 3)) + 30)
    loss: Tensor = 2 * entropy + 0.5 * dice.mean()
    return loss

"""Fits the outline network."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import trange

from egomem_ros.lab.errors import DataError
from egomem_ros.lab.optimiser import Optimiser, cpu_autocast, save_weights
from egomem_ros.networks.discovery_outline_network import OutlineNetwork
from egomem_ros.networks.discovery_outlines import LENGTH

BATCH = 32
CUT_SHARE = 0.2  # of masks that lose one end, as the discoverer's do more often on real things than on rendered ones


def train(shards: Sequence[Path], steps: int, out: Path) -> None:
    """Seed torch first."""
    strips = torch.from_numpy(np.concatenate([np.load(shard, mmap_mode="r") for shard in shards]))
    if not len(strips):
        raise DataError("the stills show no narrow thing; give more --stills")
    network = OutlineNetwork().to(memory_format=torch.channels_last)
    optimiser = Optimiser(network, 6e-3)
    for step in (progress := trange(steps, desc="fitting", disable=None)):
        planes, truth = _varied(strips[torch.randint(len(strips), (BATCH,))])
        with cpu_autocast():
            (logits,) = network(planes.contiguous(memory_format=torch.channels_last))
        cover = logits.float().sigmoid()
        dice = 1 - (2 * (cover * truth).sum((1, 2, 3)) + 1) / ((cover + truth).sum((1, 2, 3)) + 1)
        loss = 4 * functional.binary_cross_entropy_with_logits(logits.float(), truth) + dice.mean()
        optimiser.step(loss, step / steps)
        progress.set_postfix(loss=loss.item(), refresh=False)
    save_weights(network, out)


def _varied(strips: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the planes, mirrored and in other colours, and the true masks from 0 to 1."""
    colour, own, others, truth = strips.flip([a for a in (2, 3) if torch.rand(()) < 0.5]).float().split([3, 1, 1, 1], 1)
    count = len(strips)
    mixing = torch.eye(3) * (0.2 * torch.randn(count, 1, 1) + 0.1 * torch.randn(count, 3, 1)).exp()
    mixing = mixing + 0.06 * torch.randn(count, 3, 3)
    colour = (mixing @ colour.flatten(2)).view_as(colour) + 12 * torch.randn(count, 1, 1, 1)
    end = LENGTH * torch.where(torch.rand(count) < CUT_SHARE, torch.empty(count).uniform_(0.5, 0.7), 1)
    own = own * (torch.arange(LENGTH) < end.view(-1, 1, 1, 1))
    return torch.cat([colour.clamp(0, 255), own, others], dim=1), truth / 255

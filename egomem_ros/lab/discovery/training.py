"""Fits the discoverer's head."""

import logging
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors.torch import save_file

from egomem_ros.lab.discovery.batches import Pool
from egomem_ros.lab.discovery.errors import DiscoveryError
from egomem_ros.lab.discovery.losses import losses, truth_of
from egomem_ros.lab.optimiser import Optimiser, in_half
from egomem_ros.networks.discovery_network import Backbone, Head

QUERY_EVERY, REPORT_EVERY = 14, 200

logger = logging.getLogger(__name__)


def train(pool: Pool, progress: Iterable[float], batch_size: int, out: Path) -> None:
    """Takes a step for each item of `progress`, which runs from 0 to 1. Seed torch first."""
    backbone = Backbone().to(pool.device)
    head = Head().to(pool.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = Optimiser(head)
    draft = out.with_name(f"{out.name}.partial")  # an interrupted run must not replace good weights
    for step, done in enumerate(progress):
        small = step % QUERY_EVERY == 1 and done > 0.1
        head.train(not small)  # the batch statistics are those of whole frames
        batch = pool.queries(batch_size) if small else pool.frames(batch_size)
        truth, colour = truth_of(batch.labels), batch.colour.contiguous(memory_format=torch.channels_last)
        with torch.autocast(pool.device, torch.bfloat16, enabled=pool.device == "cuda"):
            terms = losses(head, head.pyramid(colour, batch.depth, backbone(colour)), truth)
        optimiser.step(torch.stack(list(terms.values())).sum(), done)
        if step % REPORT_EVERY == 0:
            logger.info("step %d: %s", step, ", ".join(f"{name} {term.item():.3f}" for name, term in terms.items()))
            _save(head, draft)
    _save(head, draft)
    draft.replace(out)


def _save(head: Head, out: Path) -> None:
    weights = in_half(head)
    if not all(value.isfinite().all() for value in weights.values()):
        raise DiscoveryError("the training diverged; try a larger --batch or another --seed")
    save_file(weights, out)

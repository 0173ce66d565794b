"""Fits the discoverer's head."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from tqdm import trange

from egomem_ros.lab.discovery.batches import Pool
from egomem_ros.lab.discovery.losses import losses, truth_of
from egomem_ros.lab.optimiser import LEARNING_RATE, Optimiser, cpu_autocast, save_weights
from egomem_ros.networks.discovery_backbone import Backbone
from egomem_ros.networks.discovery_network import Head

QUERY_EVERY, SAVE_EVERY = 14, 200
FINE_TUNING_RATE = 5e-5


def train(pool: Pool, steps: int, batch_size: int, out: Path, start: Path | None) -> None:
    """Fits from random weights, or fine-tunes those in `start`. Seed torch first."""
    backbone = Backbone().to(pool.device)
    head = Head().to(pool.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if start:
        head.load_state_dict(load_file(start))
    optimiser = Optimiser(head, FINE_TUNING_RATE if start else LEARNING_RATE)
    draft = out.with_name(f"{out.name}.partial")  # an interrupted run must not replace good weights
    for step in (progress := trange(steps, desc="fitting", disable=None)):
        done = step / steps
        small = step % QUERY_EVERY == 1 and done > 0.1
        head.train(not small and not start)  # the batch statistics are those of whole frames, and of the first training
        batch = pool.queries(batch_size) if small else pool.frames(batch_size)
        truth, colour = truth_of(batch.labels), batch.colour.contiguous(memory_format=torch.channels_last)
        with torch.autocast("cuda", torch.bfloat16) if pool.device == "cuda" else cpu_autocast():
            terms = losses(head, head.pyramid(colour, batch.depth, backbone(colour)), truth)
        optimiser.step(torch.stack(list(terms.values())).sum(), done)
        if step % SAVE_EVERY == 0:
            progress.set_postfix({name: term.item() for name, term in terms.items()})
            save_weights(head, draft)
    save_weights(head, draft)
    draft.replace(out)

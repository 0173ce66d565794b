"""Trains ESOM's Siamese head: a bilinear form that scores a photo's embedding against a view's."""

import numpy as np
import torch
from torch.nn import functional

from egomem_ros.geometry import Array

STEPS, BATCH, RANK = 300, 128, 32
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.3
STRANGERS = 20  # pairs of different things count so many times as much as the pairs of one thing, all told
SCALE = 15.0  # of the cosine with which the head starts


def train_siamese(photos: Array, views: Array, seed: int) -> Array:
    """Takes a photo's embedding and several views' for each thing. Returns the form, for embeddings with a 1 appended.

    It is a scaled cosine plus a correction of low rank, as a full matrix would learn the examples by heart.
    """
    generator, size = torch.Generator().manual_seed(seed), photos.shape[1]
    queries, stored = (functional.pad(torch.tensor(each).float(), (0, 1), value=1.0) for each in (photos, views))
    diagonal = torch.tensor(np.r_[np.ones(size), -0.6], dtype=torch.float32, requires_grad=True)
    factors = (0.03 * torch.randn(2, size + 1, RANK, generator=generator)).requires_grad_()
    optimiser = torch.optim.AdamW([factors], LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    optimiser.add_param_group({"params": [diagonal], "weight_decay": 0, "lr": LEARNING_RATE / 3})
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)

    def form() -> torch.Tensor:
        return SCALE * diagonal.diag() + factors[0] @ factors[1].T

    for _ in range(STEPS):
        chosen = torch.randperm(len(queries), generator=generator)[:BATCH]
        logits = torch.einsum("pd,tvd->ptv", queries[chosen] @ form(), stored[chosen])
        same = torch.eye(len(chosen), dtype=torch.bool)
        loss = functional.softplus(-logits[same]).mean() + STRANGERS * functional.softplus(logits[~same]).mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return form().detach().numpy()

"""Fits an assignment network to samples of decisions, with DAgger correction if wanted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import trange

from egomem_ros.geometry import Array
from egomem_ros.lab.tracking.network import Design, TrainableNetwork

Weights = dict[str, Array]
LEAST_RATE = 1e-6


@dataclass(frozen=True)
class Schedule:
    """The defaults are the paper's."""

    epochs: int = 100
    rate: float = 1e-4
    weight_decay: float = 5e-3
    smoothing: float = 0.1
    batch: int = 256
    warm_up: float = 0.05  # of the epochs
    dagger_period: float = 0.0  # of the epochs, between new roll-outs; 0 is teacher forcing
    restraint: float = 0.0  # the cost of logits that stray from the shortcut's, which holds better on real things


@dataclass(frozen=True)
class Samples:
    features: Array  # (samples, tracks, features), padded
    allowed: Array  # (samples, tracks)
    right: Array  # (samples, 1 + tracks); several answers may be right

    @classmethod
    def joined(cls, parts: Sequence["Samples"]) -> "Samples":
        width = max(part.allowed.shape[1] for part in parts)

        def padded(name: str) -> Array:
            columns = [(getattr(part, name), width - part.allowed.shape[1]) for part in parts]
            return np.concatenate([np.pad(each, [(0, 0), (0, more), (0, 0)][: each.ndim]) for each, more in columns])

        return cls(padded("features"), padded("allowed"), padded("right"))


def fit(design: Design, schedule: Schedule, roll_out: Callable[[Weights | None], Samples], seed: int) -> Weights:
    """`roll_out` tracks the training videos with the given weights, or by the truth, and returns every decision."""
    torch.manual_seed(seed)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network, rng = TrainableNetwork(design).to(device), np.random.default_rng(seed)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=schedule.weight_decay, fused=True)
    samples = roll_out(None)
    taught, period = len(samples.features), max(round(schedule.dagger_period * schedule.epochs), 1)
    columns = _tensors(samples, device)
    for epoch in trange(schedule.epochs, desc="epochs", leave=False, disable=None):
        if schedule.dagger_period and epoch and epoch % period == 0:
            samples = Samples.joined([samples, roll_out(network.weights())])
            columns = _tensors(samples, device)
        order = rng.permutation(taught)
        if len(samples.features) > taught:  # the network's own roll-outs take over as training goes on
            own = rng.random(taught) < epoch / schedule.epochs
            order[own] = rng.integers(taught, len(samples.features), own.sum())
        batches = torch.from_numpy(order).to(device).split(schedule.batch)
        for step, batch in enumerate(batches):
            optimiser.param_groups[0]["lr"] = learning_rate(schedule, (epoch + step / len(batches)) / schedule.epochs)
            features, allowed, right = (column[batch] for column in columns)
            optimiser.zero_grad()
            logits = network(features, allowed)
            loss = _loss(logits, right, schedule.smoothing)
            if network.shortcut is not None:
                strays = (logits[:, 1:] - logits[:, :1] - network.shortcut(features)[..., 0])[allowed]
                loss += schedule.restraint * strays.square().mean()
            loss.backward()
            optimiser.step()
    return network.weights()


def learning_rate(schedule: Schedule, progress: float) -> float:
    """A linear warm-up, and then a cosine decay."""
    if progress < schedule.warm_up:
        share = progress / schedule.warm_up
    else:
        share = (1 + math.cos(math.pi * (progress - schedule.warm_up) / (1 - schedule.warm_up))) / 2
    return LEAST_RATE + (schedule.rate - LEAST_RATE) * share


def _tensors(samples: Samples, device: str) -> list[torch.Tensor]:
    return [torch.from_numpy(column).to(device) for column in (samples.features, samples.allowed, samples.right)]


def _loss(logits: torch.Tensor, right: torch.Tensor, smoothing: float) -> torch.Tensor:
    """Cross-entropy with label smoothing, over the entries that are not padding."""
    real, chances = logits.isfinite(), logits.log_softmax(dim=1)
    even = chances.masked_fill(~real, 0).sum(dim=1) / real.sum(dim=1)
    return -((1 - smoothing) * chances.masked_fill(~right, -torch.inf).logsumexp(dim=1) + smoothing * even).mean()

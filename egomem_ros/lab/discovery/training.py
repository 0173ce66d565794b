"""Fits the discoverer's head."""

import logging
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from egomem_ros.lab.discovery.batches import Pool
from egomem_ros.lab.discovery.errors import DiscoveryError
from egomem_ros.lab.discovery.losses import losses, truth_of
from egomem_ros.perception.discovery_network import Backbone, Head

LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.06
QUERY_EVERY, REPORT_EVERY = 14, 200

logger = logging.getLogger(__name__)


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates (Jordan et al.), which suits a short training. torch's takes no kernels."""

    def __init__(self, weights: list[Tensor]) -> None:
        super().__init__(weights, {"lr": LEARNING_RATE})
        self.alike: dict[torch.Size, list[Tensor]] = {}
        for weight in weights:
            self.alike.setdefault(weight.shape, []).append(weight)
        self.momenta: dict[torch.Size, Tensor] = {}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        for shape, weights in self.alike.items():
            gradients = torch.stack([weight.grad for weight in weights if weight.grad is not None]).flatten(2)
            self.momenta[shape] = momentum = gradients + 0.93 * self.momenta.get(shape, 0)
            updates = _orthogonal(gradients + 0.93 * momentum) * (0.2 * rate * max(gradients.shape[1:]) ** 0.5)
            for weight, update in zip(weights, updates):
                weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update.view(shape))


def _orthogonal(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps take every singular value to about 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT.contiguous()
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices


def train(pool: Pool, progress: Iterable[float], batch_size: int, out: Path) -> None:
    """Takes a step for each item of `progress`, which runs from 0 to 1. Seed torch first."""
    backbone = Backbone().to(pool.device)
    head = Head().to(pool.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    wide = [weight for weight in head.parameters() if weight.ndim > 1 and min(weight.shape[:2]) >= 16]
    rest = [weight for weight in head.parameters() if all(weight is not other for other in wide)]
    optimisers = Muon(wide), torch.optim.AdamW(rest, LEARNING_RATE, (0.9, 0.98), weight_decay=0, fused=True)
    draft = out.with_name(f"{out.name}.partial")  # an interrupted run must not replace good weights
    for step, done in enumerate(progress):
        small = step % QUERY_EVERY == 1 and done > 0.1
        head.train(not small)  # the batch statistics are those of whole frames
        batch = pool.queries(batch_size) if small else pool.frames(batch_size)
        truth, colour = truth_of(batch.labels), batch.colour.contiguous(memory_format=torch.channels_last)
        with torch.autocast(pool.device, torch.bfloat16, enabled=pool.device == "cuda"):
            terms = losses(head, head.pyramid(colour, batch.depth, backbone(colour)), truth)
        head.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 5.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _learning_rate(step, done)
            optimiser.step()
        if step % REPORT_EVERY == 0:
            logger.info("step %d: %s", step, ", ".join(f"{name} {term.item():.3f}" for name, term in terms.items()))
            _save(head, draft)
    _save(head, draft)
    draft.replace(out)


def _learning_rate(step: int, done: float) -> float:
    """Rises over 30 steps, and falls linearly over the last 70% of the training."""
    return LEARNING_RATE * min((step + 1) / 30, 1, 0.01 + (1 - done) / 0.7)


def _save(head: Head, out: Path) -> None:
    state = head.state_dict()
    weights = {
        name: (value.half() if value.is_floating_point() else value).contiguous() for name, value in state.items()
    }
    if not all(value.isfinite().all() for value in weights.values()):
        raise DiscoveryError("the training diverged; try a larger --batch or another --seed")
    save_file(weights, out)

"""How the image networks are fitted: Muon on their wide weights, and AdamW on the rest."""

from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn

from egomem_ros.errors import EgomemError

LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.06


class Optimiser:
    def __init__(self, network: nn.Module, rate: float = LEARNING_RATE) -> None:
        self._network, self._rate, self._steps = network, rate, 0
        wide = [weight for weight in network.parameters() if weight.ndim > 1 and min(weight.shape[:2]) >= 16]
        rest = [weight for weight in network.parameters() if all(weight is not other for other in wide)]
        self._parts = Muon(wide), torch.optim.AdamW(rest, rate, (0.9, 0.98), weight_decay=0, fused=True)

    def step(self, loss: Tensor, done: float) -> None:
        """The rate rises over 30 steps, and falls linearly over the last 70% of `done`, which runs from 0 to 1."""
        self._network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self._network.parameters(), 5.0)
        self._steps += 1
        for part in self._parts:
            part.param_groups[0]["lr"] = self._rate * min(self._steps / 30, 1, 0.01 + (1 - done) / 0.7)
            part.step()


def cpu_autocast() -> torch.autocast:
    """Computes in bfloat16 on a CPU that has instructions for it. On any other that would be slower."""
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported())


def in_half(network: nn.Module) -> dict[str, Tensor]:
    """Returns the weights as they are shipped."""
    state = network.state_dict()
    return {name: (value.half() if value.is_floating_point() else value).contiguous() for name, value in state.items()}


def save_weights(network: nn.Module, out: Path) -> None:
    weights = in_half(network)
    if not all(value.isfinite().all() for value in weights.values()):
        raise EgomemError("the training diverged; try another --seed")
    save_file(weights, out)


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates (Jordan et al.), which suits a short training. torch's takes no kernels."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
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
            with cpu_autocast():
                updates = _orthogonal(gradients + 0.93 * momentum)
            size = 0.2 * rate * max(gradients.shape[1:]) ** 0.5
            for weight, update in zip(weights, updates):
                weight.mul_(1 - rate * WEIGHT_DECAY).sub_(update.view(shape), alpha=size)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps take every singular value to about 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT.contiguous()
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices

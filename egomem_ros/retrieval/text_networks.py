"""The two towers of SigLIP, each loaded without the other."""

import torch
from torch import nn
from transformers import SiglipTextModel, SiglipVisionModel

from egomem_ros.networks import hub


class _ScaledByToken(nn.Module):
    """In int8 a product's input shares one scale, and a few of SigLIP's tokens are far larger than the others."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        scales = tokens.abs().amax(dim=-1, keepdim=True) + 1e-4
        return nn.functional.linear(tokens / scales, self.weight) * scales + self.bias


def _scale_by_token(encoder: nn.Module) -> None:
    for module in list(encoder.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.Linear):
                setattr(module, name, _ScaledByToken(child))


class PictureTower(nn.Module):
    def __init__(self, model: str) -> None:
        super().__init__()
        self.tower = hub.load(SiglipVisionModel, model)
        _scale_by_token(getattr(self.tower, "vision_model", self.tower).encoder)

    def forward(self, pictures: torch.Tensor) -> tuple[torch.Tensor]:
        """Takes RGB from 0 to 1."""
        return (nn.functional.normalize(self.tower(2 * pictures - 1).pooler_output.float(), dim=-1),)


class TextTower(nn.Module):
    """Leaves out the table of words, which is most of the model's size: a query reads its few rows from the file."""

    def __init__(self, model: str) -> None:
        super().__init__()
        tower = hub.load(SiglipTextModel, model)
        tower = getattr(tower, "text_model", tower)  # transformers 4 has one more level
        self.encoder, self.norm, self.head = tower.encoder, tower.final_layer_norm, tower.head
        _scale_by_token(self.encoder)
        # Of the last layer only the last token is read, so its MLP skips the others.
        self.encoder.layers[-1].mlp.register_forward_pre_hook(lambda _, given: (given[0][:, -1:],))

    def forward(self, tokens: torch.Tensor) -> tuple[torch.Tensor]:
        """Takes embedded tokens."""
        last = self.encoder(inputs_embeds=tokens).last_hidden_state[:, -1]
        return (nn.functional.normalize(self.head(self.norm(last)).float(), dim=-1),)

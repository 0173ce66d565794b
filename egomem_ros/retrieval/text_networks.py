"""The two towers of SigLIP, each loaded without the other."""

import torch
from torch import nn
from transformers import SiglipTextModel, SiglipVisionModel

from egomem_ros.networks import hub


class PictureTower(nn.Module):
    def __init__(self, model: str) -> None:
        super().__init__()
        self.tower = hub.load(SiglipVisionModel, model)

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
        # Of the last layer only the last token is read, so its MLP skips the others.
        self.encoder.layers[-1].mlp.register_forward_pre_hook(lambda _, given: (given[0][:, -1:],))

    def forward(self, tokens: torch.Tensor) -> tuple[torch.Tensor]:
        """Takes embedded tokens."""
        last = self.encoder(inputs_embeds=tokens).last_hidden_state[:, -1]
        return (nn.functional.normalize(self.head(self.norm(last)).float(), dim=-1),)

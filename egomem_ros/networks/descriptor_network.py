"""DINOv2 as a descriptor of crops."""

import torch
from torch import nn
from transformers import AutoModel

from egomem_ros.networks import hub


class Normalise(nn.Module):
    """Takes RGB from 0 to 1 to the range that DINOv2 was trained on."""

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), persistent=False)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return (images - self.mean) / self.deviation


class DescriptorNetwork(nn.Module):
    def __init__(self, model: str, size: int) -> None:
        super().__init__()
        self.normalise = Normalise()
        self.backbone = hub.load(AutoModel, model)
        # DINOv2 resamples its table of positions at every call, which takes ONNX Runtime as long as two layers.
        embeddings, config = self.backbone.embeddings, self.backbone.config
        tokens = torch.zeros(1, 1 + (size // config.patch_size) ** 2, config.hidden_size)
        embeddings.position_embeddings = nn.Parameter(embeddings.interpolate_pos_encoding(tokens, size, size))
        # Of the last layer only the class token is read, so its MLP skips the others.
        self.backbone.encoder.layer[-1].mlp.register_forward_pre_hook(lambda _, given: (given[0][:, :1],))

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor]:
        """Returns the class token, at unit length, of each RGB crop."""
        tokens = self.backbone(self.normalise(crops)).last_hidden_state
        return (nn.functional.normalize(tokens[:, 0].float(), dim=-1),)

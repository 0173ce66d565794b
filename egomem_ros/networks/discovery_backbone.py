"""The frozen DINOv2 layers that the discoverer and the map of people both read."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from egomem_ros.networks import hub
from egomem_ros.networks.descriptor_network import Normalise

BACKBONE = "facebook/dinov2-small"
TAPS = (3, 6, 9)  # the layers whose outputs the heads read
CHANNELS = 384 * len(TAPS)


def resized(maps: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(maps, like.shape[-2:], mode="bilinear")


class Backbone(nn.Module):
    """Sees the image at 0.6 of its size, which pays for the layers that tell objects from furniture."""

    positions: Tensor

    def __init__(self) -> None:
        super().__init__()
        model = hub.load(AutoModel, BACKBONE, num_hidden_layers=TAPS[-1]).requires_grad_(False)
        self.normalise, self.layers = Normalise(), model.encoder.layer
        self.patches = model.embeddings.patch_embeddings.projection
        positions = model.embeddings.position_embeddings
        self.first = nn.Parameter(model.embeddings.cls_token + positions[:, :1], requires_grad=False)
        # DINOv2 resamples its positions bicubically at every call, which takes ONNX Runtime as long as two layers.
        grid = positions[:, 1:].reshape(1, 37, 37, -1).permute(0, 3, 1, 2)
        self.register_buffer("positions", functional.interpolate(grid, (16, 21), mode="bicubic"))

    def forward(self, colour: Tensor) -> Tensor:
        rows, columns = ((side + 9) * 21 // 512 for side in colour.shape[-2:])
        patches = self.patches(
            self.normalise(functional.interpolate(colour, (rows * 14, columns * 14), mode="bilinear"))
        )
        patches = (patches + resized(self.positions, patches)).flatten(2).transpose(1, 2)
        tokens, tapped = torch.cat([self.first.expand(patches.shape[0], -1, -1), patches], dim=1), []
        for number, layer in enumerate(self.layers, 1):
            tokens = layer(tokens)
            if number in TAPS:
                tapped.append(functional.layer_norm(tokens[:, 1:], (384,)))
        return torch.cat(tapped, dim=-1).reshape(-1, rows, columns, CHANNELS).permute(0, 3, 1, 2)

"""A small network that tells one thing from another by its colours, markings and outline, however blurred or lit."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from egomem_ros.networks.layers import Residual, convolution
from egomem_ros.records import REID_SIZE


class ReidNetwork(nn.Module):
    def __init__(self, weights: str = "") -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(7, 24, 2), convolution(24, 48, 2), convolution(48, 48))
        self.middle = nn.Sequential(convolution(48, 96, 2), Residual(96))
        self.coarse = nn.Sequential(convolution(96, 160, 2), convolution(160, 160))
        self.counters = nn.ModuleList(
            convolution(width, count, size=1) for width, count in ((48, 96), (96, 192), (160, 256))
        )
        self.norm = nn.BatchNorm1d(544)
        self.embed = nn.Sequential(nn.Linear(544, 384), nn.ReLU(), nn.Linear(384, REID_SIZE))
        self.shortcut = nn.Linear(544, REID_SIZE, bias=False)
        if weights:
            self.load_state_dict(load_file(weights))

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        """Takes masked RGB and the mask, from 0 to 1, and returns vectors of unit length."""
        colour, mask = crops[:, :3], crops[:, 3:]
        brightness = colour.mean((1, 2, 3), keepdim=True) / (mask.mean((1, 2, 3), keepdim=True) + 1e-4)
        maps = torch.cat([3 * colour - 1.3 * mask, 2 * (colour / (brightness + 0.05) - mask), mask], dim=1)
        counts = []
        for stage, counter, stride in zip((self.fine, self.middle, self.coarse), self.counters, (4, 8, 16)):
            maps, cover = stage(maps), functional.avg_pool2d(mask, stride) + 0.02
            # The root of a share, as in a colour histogram, so that a small marking counts.
            counts.append(((counter(maps) * cover).sum((2, 3)) / cover.sum((2, 3)) + 0.01).sqrt())
        pooled = self.norm(torch.cat(counts, dim=1))
        return (functional.normalize(self.embed(pooled) + self.shortcut(pooled), dim=-1),)

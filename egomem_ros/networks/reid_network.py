"""A small network that tells one thing from another by its colours, markings and outline, however blurred or lit."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from egomem_ros.networks.layers import Residual, convolution
from egomem_ros.records import REID_SIZE


class ReidNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(8, 32, 2), convolution(32, 64, 2))
        self.middle = nn.Sequential(convolution(64, 128, 2), Residual(128))
        self.coarse = nn.Sequential(convolution(128, 192, 2), convolution(192, 192))
        self.counters = nn.ModuleList(
            convolution(width, count, size=1) for width, count in ((64, 128), (128, 256), (192, 256))
        )
        self.norm = nn.BatchNorm1d(640)
        self.embed = nn.Sequential(nn.Linear(640, 384), nn.ReLU(), nn.Linear(384, REID_SIZE))
        self.shortcut = nn.Linear(640, REID_SIZE, bias=False)

    def forward(self, crops: Tensor) -> Tensor:
        """Takes masked RGB and the mask, from 0 to 1, and returns vectors of unit length."""
        colour, mask = crops[:, :3], crops[:, 3:]
        brightness = colour.mean((1, 2, 3), keepdim=True) / (mask.mean((1, 2, 3), keepdim=True) + 1e-4)
        relative = colour / (brightness + 0.05)
        shading = (relative.mean(1, keepdim=True) + 0.1).log() * mask  # the marks on a dark thing show in this
        maps = torch.cat([3 * colour - 1.3 * mask, 2 * (relative - mask), shading, mask], dim=1)
        counts = []
        for stage, counter, stride in zip((self.fine, self.middle, self.coarse), self.counters, (4, 8, 16)):
            maps, cover = stage(maps), functional.avg_pool2d(mask, stride).flatten(2) + 0.02
            shares = (cover / cover.sum(2, keepdim=True)) @ counter(maps).flatten(2).transpose(1, 2)
            # The root of a share, as in a colour histogram, so that a small marking counts.
            counts.append((shares[:, 0].float() + 0.01).sqrt())
        pooled = self.norm(torch.cat(counts, dim=1))
        return functional.normalize((self.embed(pooled) + self.shortcut(pooled)).float(), dim=-1)


class MirrorAverage(nn.Module):
    """The trained network, averaged over a crop's four mirror images, since a long axis has no first end."""

    def __init__(self, weights: str) -> None:
        super().__init__()
        self.network = ReidNetwork()
        self.network.load_state_dict(load_file(weights))

    def forward(self, crops: Tensor) -> tuple[Tensor]:
        embeddings = self.network(torch.cat([crops, crops.flip(2), crops.flip(3), crops.flip(2, 3)]))
        return (functional.normalize(embeddings.reshape(4, -1, REID_SIZE).sum(0), dim=-1),)

"""A small U-Net that draws one thing's mask in a strip around it."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from egomem_ros.networks.layers import Residual, convolution


def _doubling(before: int, after: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(before, 4 * after, 1), nn.PixelShuffle(2))


class OutlineNetwork(nn.Module):
    def __init__(self, weights: str = "") -> None:
        super().__init__()
        self.down2 = nn.Sequential(nn.PixelUnshuffle(2), convolution(4 * 8, 16))
        self.down4 = nn.Sequential(convolution(16, 32, 2), convolution(32, 32))
        self.down8 = nn.Sequential(convolution(32, 48, 2), convolution(48, 48))
        self.down16 = nn.Sequential(convolution(48, 64, 2), Residual(64), _doubling(64, 48))
        self.up8 = nn.Sequential(Residual(48), _doubling(48, 32))
        self.up4 = nn.Sequential(Residual(32), _doubling(32, 16))
        self.up2 = nn.Sequential(Residual(16), _doubling(16, 1))
        if weights:
            self.load_state_dict(load_file(weights))

    def forward(self, planes: Tensor) -> tuple[Tensor]:
        """Takes `strip_planes`, and returns logits of the same size."""
        colour, masks = (planes / 255).split([3, 2], dim=1)
        # Steel on a table differs from it by a few levels, so the strip's own contrast is made the unit.
        apart = colour - colour.mean((2, 3), keepdim=True)
        contrast = apart / (2 * apart.abs().mean((1, 2, 3), keepdim=True) + 0.02)
        at2 = self.down2(torch.cat([4 * colour - 2, contrast, 2 * masks], dim=1))
        at4 = self.down4(at2)
        at8 = self.down8(at4)
        return (self.up2(at2 + self.up4(at4 + self.up8(at8 + self.down16(at8)))) + 2 * masks[:, :1] - 2,)

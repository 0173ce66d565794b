"""The convolutional blocks of the shipped networks."""

from torch import Tensor, nn
from torch.nn import functional


def convolution(before: int, after: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after), nn.ReLU()
    )


class Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(*convolution(width, width), *list(convolution(width, width))[:2])

    def forward(self, maps: Tensor) -> Tensor:
        return functional.relu(maps + super().forward(maps))

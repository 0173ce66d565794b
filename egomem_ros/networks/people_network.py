"""The head that marks people, hands and arms. DINOv2's features say where they are, and colour places their edges.

It reads nothing that the discoverer's head has learned, so other `discovery_weights` leave the blurring as it is.
"""

from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from egomem_ros.networks.discovery_backbone import CHANNELS, Backbone, resized
from egomem_ros.networks.layers import Residual, convolution


class PeopleHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.meaning = nn.Sequential(convolution(CHANNELS, 96, size=1), Residual(96))
        self.spread = nn.Sequential(nn.Conv2d(96, 4 * 32, 1), nn.PixelShuffle(2))
        self.down4, self.down8 = convolution(3, 16, 2), convolution(16, 32, 2)
        self.up8 = convolution(32, 32)
        self.narrow8, self.coarse = nn.Conv2d(32, 16, 1), nn.Conv2d(32, 1, 1)
        self.fine = nn.Conv2d(16, 1, 3, padding=1)

    def forward(self, halved: Tensor, tokens: Tensor) -> Tensor:
        """Takes RGB from 0 to 1 at half the size that the backbone was given. Returns logits at half of that."""
        meaning = self.spread(self.meaning(tokens))
        at4 = self.down4(4 * halved - 2)
        at8 = self.down8(at4)
        at8 = self.up8(at8 + resized(meaning, at8))
        logits: Tensor = self.fine(functional.relu(at4 + resized(self.narrow8(at8), at4)))
        return logits + resized(self.coarse(meaning), at4)

    def probabilities(self, colour: Tensor, tokens: Tensor) -> Tensor:
        logits: Tensor = self(functional.avg_pool2d(colour, 2), tokens)
        return logits[:, 0].float().sigmoid()


class PeopleNetwork(nn.Module):
    def __init__(self, weights: str) -> None:
        super().__init__()
        self.backbone, self.people = Backbone(), PeopleHead()
        self.people.load_state_dict(load_file(weights))

    def forward(self, colour: Tensor) -> tuple[Tensor]:
        """Takes RGB from 0 to 255, with sides that divide by 32."""
        colour = colour / 255
        return (self.people.probabilities(colour, self.backbone(colour)),)

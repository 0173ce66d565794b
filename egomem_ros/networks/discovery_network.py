"""The discoverer's network: frozen DINOv2 layers, a thin pyramid over colour and depth, and one mask for each seed.

A seed is a peak of the centre map. Its features become a box and a kernel that draws a first mask. What lies under that
mask, and what the other seeds hold, then correct the kernel, twice. What lies under the last mask decides the score.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from egomem_ros.geometry import Array
from egomem_ros.networks.discovery_backbone import CHANNELS, Backbone, resized
from egomem_ros.networks.layers import Residual, convolution
from egomem_ros.networks.people_network import PeopleHead

STRONG_SEEDS, MOST_SEEDS = 48, 160
LEAST_CENTRE = -2.2  # the logit from which a peak gets a seed, once there are STRONG_SEEDS
BASIS = 48
STRIDE = 4  # of the masks; the centre map has twice this


def relief(depth: Tensor) -> Tensor:
    """Returns eight maps of shape, all 0 where depth is unknown. Inverse depth is linear on a plane: no relief."""
    known = (depth > 0).float()
    inverse = known / depth.clamp(min=0.05)
    both = torch.cat([inverse, known], dim=1)

    def surroundings(step: int, window: int) -> Tensor:
        mean = resized(functional.avg_pool2d(functional.avg_pool2d(both, step), window, 1, window // 2), depth)
        return (mean[:, :1] + 1e-6) / (mean[:, 1:] + 1e-6)

    fine, middle, wide = surroundings(2, 3), surroundings(4, 5), surroundings(8, 7)
    level = fine.log()
    across = functional.pad(level[..., 2:] - level[..., :-2], (1, 1))
    down = functional.pad(level[..., 2:, :] - level[..., :-2, :], (0, 0, 1, 1))
    maps = [60 * (inverse / fine - 1), 40 * (inverse / middle - 1), 20 * (inverse / wide - 1), 10 * (1 / wide - depth)]
    shape = torch.cat([*maps, 30 * across, 30 * down, level, 2 * known], dim=1)
    return 2 * shape / (2 + shape.abs()) * known


@dataclass(frozen=True)
class FeatureMaps:
    centres: Tensor  # logits, at stride 8
    basis: Tensor  # what kernels draw masks from, at stride 4; the first two are logits of objects and their outlines
    fine: Tensor  # at stride 8
    coarse: Tensor  # at stride 16


class Pyramid(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = convolution(CHANNELS, 256, size=1)
        self.tokens8 = nn.Sequential(nn.Conv2d(256, 256, 1), nn.PixelShuffle(2))
        self.tokens16 = convolution(256, 128, size=1)
        self.down2 = convolution(3, 16, 2)
        self.down4 = nn.Sequential(convolution(24, 32, 2), convolution(32, 32))
        self.down8 = nn.Sequential(convolution(32, 64, 2), convolution(64, 64))
        self.down16, self.mix16 = convolution(64, 128, 2), Residual(128)
        self.down32 = nn.Sequential(convolution(128, 128, 2), Residual(128))
        self.up16, self.narrow16 = Residual(128), convolution(128, 64, size=1)
        self.up8, self.narrow8 = nn.Sequential(Residual(64), Residual(64)), convolution(64, 32, size=1)
        self.up4 = Residual(32)
        self.basis4, self.basis8 = nn.Conv2d(32, BASIS, 1), nn.Conv2d(64, BASIS, 1)
        last = nn.Conv2d(32, 1, 1)
        nn.init.constant_(last.get_parameter("bias"), -3.0)  # few cells are centres
        self.centres = nn.Sequential(convolution(64, 32), last)

    def forward(self, colour: Tensor, depth: Tensor, tokens: Tensor) -> FeatureMaps:
        tokens = self.tokens(tokens)
        at2 = self.down2(4 * colour - 2)
        at4 = self.down4(torch.cat([at2, relief(depth).to(at2.dtype)], dim=1))
        at8 = self.down8(at4)
        at16 = self.down16(at8)
        meaning = resized(self.tokens16(tokens), at16)
        at16 = self.mix16(at16 + meaning)
        at16 = self.up16(at16 + resized(self.down32(at16), at16))
        at8 = self.up8(at8 + resized(self.narrow16(at16), at8) + resized(self.tokens8(tokens), at8))
        at4 = self.up4(at4 + resized(self.narrow8(at8), at4))
        basis = self.basis4(at4) + resized(self.basis8(at8), at4)
        return FeatureMaps(self.centres(at8), basis, at8, torch.cat([at16, meaning], dim=1))


def peaks(centres: Tensor, count: int) -> Tensor:
    """Returns the flat indices of the highest local maxima."""
    return _maxima(centres).topk(count).indices


def _maxima(centres: Tensor) -> Tensor:
    centres = centres.float()
    return (centres - 100 * (centres < functional.max_pool2d(centres, 3, 1, 1)).float()).flatten(1)


def _seed_count(centres: Tensor) -> Any:
    """A CPU pays for each seed. A recorded CUDA graph must have fixed shapes."""
    return MOST_SEEDS if centres.is_cuda else (_maxima(centres) > LEAST_CENTRE).sum().clamp(STRONG_SEEDS, MOST_SEEDS)


@dataclass(frozen=True)
class Drawing:
    boxes: Tensor  # (batch, seeds, 4) in pixels
    masks: Tensor  # (batch, seeds, rows, columns) logits


class MaskHead(nn.Module):
    """Draws each seed's mask. The mask fades outside the seed's box, which keeps look-alikes apart."""

    def __init__(self) -> None:
        super().__init__()
        self.reach, self.kernel = nn.Linear(128, 4), nn.Linear(128, BASIS + 1)

    def forward(self, seeds: Tensor, places: Tensor, basis: Tensor, stride: int) -> Drawing:
        reach = 16 * self.reach(seeds).float().clamp(-4, 4).exp()
        low, high = places - reach[..., :2], places + reach[..., 2:]
        softness = 0.03 * (high - low).detach() + 1

        def fading(axis: int) -> Tensor:
            along = (torch.arange(basis.shape[3 - axis], device=basis.device) + 0.5) * stride
            outside = torch.maximum(low[..., axis, None] - along, along - high[..., axis, None])
            return 6 * (functional.relu(outside / softness[..., axis, None] - 1) / 4 + 1).log()

        kernel = self.kernel(seeds)
        masks = (kernel[..., :BASIS] @ basis.flatten(2)).reshape(*seeds.shape[:2], *basis.shape[2:])
        across, down = (kernel[..., BASIS:] - fading(0)).to(masks.dtype), fading(1).to(masks.dtype)
        return Drawing(torch.cat([low, high], dim=-1), masks + across[:, :, None] - down[..., None])


class MaskPooling(nn.Module):
    """Updates each seed from what lies under its mask, given at stride 8, and from the mask's size and firmness."""

    def __init__(self) -> None:
        super().__init__()
        self.update = nn.Sequential(nn.Linear(128 + 64 + 256 + 2, 176), nn.ReLU(), nn.Linear(176, 128))
        self.norm = nn.LayerNorm(128)

    def forward(self, seeds: Tensor, cover: Tensor, maps: FeatureMaps) -> Tensor:
        area = cover.float().sum((2, 3))[..., None] + 0.1
        weights = cover / area[..., None]
        firmness = (weights * cover).sum((2, 3))[..., None]
        fine = weights.flatten(2) @ maps.fine.flatten(2).transpose(1, 2)
        coarse = 4 * functional.avg_pool2d(weights, 2).flatten(2) @ maps.coarse.flatten(2).transpose(1, 2)
        facts = torch.cat([seeds, fine, coarse, area.log() / 2 - 1, 6 * firmness - 4], dim=-1)
        updated: Tensor = self.norm(seeds + self.update(facts))
        return updated


class SelfAttention(nn.Module):
    """Lets each seed attend to the strong seeds near it, which hold what its own mask should leave out, or take in."""

    def __init__(self) -> None:
        super().__init__()
        self.ask, self.answer, self.norm = nn.Linear(128, 3 * 128), nn.Linear(128, 128), nn.LayerNorm(128)

    def forward(self, seeds: Tensor, boxes: Tensor) -> Tensor:
        queries, keys, values = self.ask(seeds).reshape(*seeds.shape[:2], 3, 4, 32).permute(2, 0, 3, 1, 4).unbind(0)
        middles, sizes = (boxes[..., 2:] + boxes[..., :2]) / 2, boxes[..., 2:] - boxes[..., :2]
        apart = (middles[:, :, None] - middles[:, None, :STRONG_SEEDS]).abs()
        distance = (apart / (sizes[:, :, None] + sizes[:, None, :STRONG_SEEDS])).sum(-1)
        odds = queries @ keys[:, :, :STRONG_SEEDS].transpose(2, 3) / 32**0.5 - 4 * distance[:, None]
        heard = (odds.softmax(-1) @ values[:, :, :STRONG_SEEDS]).transpose(1, 2).flatten(2)
        updated: Tensor = self.norm(seeds + self.answer(heard))
        return updated


class Head(nn.Module):
    """All that is trained."""

    def __init__(self) -> None:
        super().__init__()
        self.pyramid = Pyramid()
        self.seed = nn.Sequential(nn.Linear(64 + 256, 192), nn.ReLU(), nn.Linear(192, 128), nn.LayerNorm(128))
        # These three names are keys in the files of weights, users' own among them.
        self.painters = nn.ModuleList(MaskHead() for _ in range(3))
        self.readers = nn.ModuleList(MaskPooling() for _ in range(3))
        self.councils = nn.ModuleList(SelfAttention() for _ in range(2))
        self.score = nn.Linear(128, 1)

    def forward(self, maps: FeatureMaps, cells: Tensor) -> tuple[list[Drawing], Tensor]:
        """Returns the masks of each round, and the logits of the scores, of seeds at these stride-8 cells."""
        width = maps.fine.shape[3]
        row = cells // width
        column = cells - row * width
        places = (torch.stack([column, row], dim=-1) + 0.5) * 2 * STRIDE
        picked = [_pick(maps.fine, cells), _pick(maps.coarse, row // 2 * (width // 2) + column // 2)]
        seeds = self.seed(torch.cat(picked, dim=-1))
        basis, drawings = functional.avg_pool2d(maps.basis, 2), []
        for draw, pool, attend in zip(self.painters, self.readers, self.councils):
            drawings.append(draft := draw(seeds, places, basis, 2 * STRIDE))
            seeds = attend(pool(seeds, draft.masks.detach().sigmoid(), maps), draft.boxes.detach())
        final = self.painters[-1](seeds, places, maps.basis, STRIDE)
        seeds = self.readers[-1](seeds, functional.avg_pool2d(final.masks.detach(), 2).sigmoid(), maps)
        return [*drawings, final], self.score(seeds)[..., 0].float()


def _pick(maps: Tensor, cells: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2).gather(1, cells[..., None].expand(-1, -1, maps.shape[1]))


class DiscoveryNetwork(nn.Module):
    def __init__(self, weights: str, people_weights: str) -> None:
        super().__init__()
        self.backbone, self.head, self.people = Backbone(), Head(), PeopleHead()
        self.head.load_state_dict(load_file(weights))
        self.people.load_state_dict(load_file(people_weights))

    def forward(self, colour: Tensor, depth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Takes RGB from 0 to 255, with sides that divide by 32, and metres at half that size.

        Returns the seeds' scores, the logits of their masks, and the map of people.
        """
        colour = colour / 255
        tokens = self.backbone(colour)
        maps = self.head.pyramid(colour, depth, tokens)
        drawings, scores = self.head(maps, peaks(maps.centres, _seed_count(maps.centres)))
        masks = drawings[-1].masks
        # Scores are learned on seeds, which seldom fall on furniture; the map of objects is learned everywhere.
        inside = (masks > 0).float()
        support = (inside * maps.basis[:, :1].float().sigmoid()).sum((2, 3)) / (inside.sum((2, 3)) + 1e-3)
        return torch.minimum(scores.sigmoid(), support), masks, self.people.probabilities(colour, tokens)

    def examples(self) -> Iterator[tuple[Array, Array]]:
        """Yields inputs that drive the layers as hard as any picture does: garish shapes, with depth and without."""
        rng = np.random.default_rng(0)
        for number in range(4):
            colour = np.full((384, 512, 3), rng.integers(0, 255, 3), np.uint8)
            depth = np.tile(np.linspace(3, 0.6, 384, dtype=np.float32)[:, None], (1, 512))
            for size in 120 / (1 + np.arange(40) / 6):
                corners = rng.uniform(0, (512, 384)) + rng.normal(0, size, (5, 2))
                shape = cv2.fillPoly(np.zeros_like(depth), [cv2.convexHull(corners.astype(np.int32))], (1,)) > 0
                colour[shape], depth[shape] = rng.integers(0, 255, 3), depth[shape].min(initial=3) * rng.uniform(0.9, 1)
            yield np.array([colour.transpose(2, 0, 1)], np.float32), depth[None, None, ::2, ::2] * (number % 2)

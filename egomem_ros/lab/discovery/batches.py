"""Draws batches from the examples, on the training device: new framing, pasted objects, and another camera."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from egomem_ros.geometry import Array
from egomem_ros.lab.discovery.examples import EXAMPLE, SUBJECTS
from egomem_ros.lab.discovery.segments import IGNORED, MOST_INSTANCES, PERSON
from egomem_ros.networks.discovery import HEIGHT, WIDTH

PHOTO_SHARE = 0.3
CLOSE_SHARE = 0.05
QUERY_SIDE = 192
PASTED = 32  # the most instances that one tile of a mosaic gives


@dataclass(frozen=True)
class Batch:
    colour: Tensor  # (N, 3, H, W) from 0 to 1
    depth: Tensor  # (N, 1, H / 2, W / 2)
    labels: Tensor  # (N, 1, H, W)


class Pool:
    """Holds every example on the device."""

    def __init__(self, stills: Sequence[Path], photos: Sequence[Path], device: str, seed: int) -> None:
        shards = [np.load(file, mmap_mode="c") for file in (*stills, *photos)]
        self.stretch, self.subjects, odds, query_odds = (
            np.concatenate([shard[name] for shard in shards]) for name in ("stretch", "subjects", "odds", "query_odds")
        )
        self.real = np.arange(len(odds)) >= sum(map(len, shards[: len(stills)]))
        self.odds, self.query_odds = _balanced(odds, self.real), _balanced(query_odds, self.real)
        self.rng, self.device = np.random.default_rng(seed), device
        self.bytes = torch.empty((len(self.odds), EXAMPLE.itemsize), dtype=torch.uint8, device=device)
        for place, shard in zip(self.bytes.split([len(shard) for shard in shards]), shards):
            place.copy_(torch.from_numpy(shard.view(np.uint8)).view_as(place))

    def frames(self, size: int) -> Batch:
        """Returns what a camera sees, with depth or without."""
        numbers = self.rng.choice(len(self.odds), size, p=self.odds)
        real, close = self.real[numbers], self.rng.random(size) < CLOSE_SHARE
        frames = [
            self._around_subject(n, WIDTH / HEIGHT) if near else self._anywhere(n) for n, near in zip(numbers, close)
        ]
        batch = _pasted(self._framed(numbers, frames))
        has_depth = self._sent(self.rng.random(size) < np.where(real, 0.55, 0.75))
        depth = _another_sensor(batch.depth) * has_depth.view(-1, 1, 1, 1)
        return Batch(_another_camera(batch.colour, self._sent(real)), depth, batch.labels)

    def queries(self, size: int) -> Batch:
        """Returns small pictures of one object, without depth, as the memory passes in a query's photo."""
        numbers = self.rng.choice(len(self.odds), size, p=self.query_odds)
        batch = self._framed(numbers, [self._around_subject(n, 1) for n in numbers])
        colour = functional.interpolate(batch.colour, QUERY_SIDE, mode="area")
        labels = functional.interpolate(batch.labels.float(), QUERY_SIDE, mode="nearest-exact").long()
        depth = torch.zeros_like(colour[:, :1, ::2, ::2])
        return Batch(_another_camera(colour, self._sent(self.real[numbers])), depth, labels)

    def _sent(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.device, non_blocking=True)

    def _anywhere(self, number: int) -> Array:
        """Returns the affine map from the new picture to the example, both from -1 to 1."""
        rng = self.rng
        stretch = self.stretch[number] * np.exp(rng.normal(0, 0.08))
        half = np.minimum([1 / stretch, stretch], 1) * min(rng.uniform(0.65, 1.3), rng.uniform(0.98, 1.1))
        return self._turned(half, (1 - half) * rng.uniform(-1, 1, 2))

    def _around_subject(self, number: int, aspect: float) -> Array:
        low, high = self.subjects[number, self.rng.integers(SUBJECTS)].reshape(2, 2)
        half = (high - low) / 2 * (1 + 3.5 * self.rng.random() ** 3)
        shape = np.array([aspect * HEIGHT / WIDTH / self.stretch[number], 1])
        half = np.minimum(np.maximum(half, shape * (half / shape).max() / self.rng.uniform(1, 1.5)), 1)
        return self._turned(half, np.clip((low + high) / 2, half - 1, 1 - half))

    def _turned(self, half: Array, centre: Array) -> Array:
        """Returns the affine map of a window, which is sometimes rotated and half the time mirrored."""
        rng = self.rng
        angle = rng.choice([0, rng.normal(0, 0.12), rng.uniform(-np.pi, np.pi)], p=[0.55, 0.41, 0.04])
        cos, sin = np.cos(angle), np.sin(angle)
        turn = np.array([[cos, -sin * HEIGHT / WIDTH], [sin * WIDTH / HEIGHT, cos]]) * [rng.choice([-1, 1]), 1]
        return np.column_stack([half[:, None] * turn, centre])

    def _framed(self, numbers: Array, frames: list[Array]) -> Batch:
        maps = self._sent(np.array(frames, np.float32))
        sizes = [EXAMPLE[name].itemsize for name in ("colour", "depth", "labels")]  # an example's first fields
        colour, depth, labels = self.bytes[self._sent(numbers), : sum(sizes)].split(sizes, dim=1)

        def sampled(planes: Tensor, step: int, mode: str) -> Tensor:
            planes = planes.reshape(len(numbers), -1, HEIGHT // step, WIDTH // step).float()
            return functional.grid_sample(planes, _grid(maps, planes), mode, align_corners=False)

        metres = sampled(depth.view(torch.float16), 2, "nearest")
        return Batch(sampled(colour, 1, "bilinear") / 255, metres, sampled(labels, 1, "nearest").long())


def _balanced(odds: Array, real: Array) -> Array:
    """Gives the photos their share of the draws; a handful get less, or they would be learned by heart."""
    share, odds = min(PHOTO_SHARE, 5 * real.mean()), odds.astype(float)
    for kind, total in ((real, share), (~real, 1 - share)):
        odds[kind] = total * odds[kind] / odds[kind].sum()
    return odds


def _grid(frames: Tensor, like: Tensor) -> Tensor:
    """As `affine_grid`, without its very thin matrix product."""
    down, across = ((2 * torch.arange(side, device=like.device) + 1) / side - 1 for side in like.shape[2:])
    x, y, shift = frames[:, None, None].unbind(-1)
    grid: Tensor = x * across[:, None] + (y * down[:, None, None] + shift)
    return grid


def _uniform(like: Tensor, low: float = 0.0, high: float = 1.0, channels: int = 1) -> Tensor:
    """One number for each picture."""
    return torch.empty(len(like), channels, 1, 1, device=like.device).uniform_(low, high)


def _mosaic(batch: Batch) -> Batch:
    """Tiles each picture with four others at half size, whose instances get numbers of their own."""

    def tiled(tiles: list[Tensor]) -> Tensor:
        a, b, c, d = (tile.roll(shift, 0) for shift, tile in enumerate(tiles, 1))
        return torch.cat([torch.cat([a, b], dim=3), torch.cat([c, d], dim=3)], dim=2)

    labels = batch.labels[..., ::2, ::2]
    labels = labels.masked_fill((labels > PASTED) & (labels != PERSON), IGNORED)
    renumbered = [labels + ((labels > 0) & (labels <= PASTED)) * (MOST_INSTANCES + n * PASTED) for n in range(4)]
    colour, depth = functional.avg_pool2d(batch.colour, 2), 2 * batch.depth[..., ::2, ::2]
    return Batch(tiled([colour] * 4), tiled([depth] * 4), tiled(renumbered))


def _pasted(batch: Batch) -> Batch:
    """Pastes instances and people from a mosaic just in front of what is there; now and then, the whole mosaic."""
    source, size = _mosaic(batch), len(batch.colour)
    chosen = torch.rand(size, 256, device=batch.colour.device) < _uniform(batch.colour, -0.45, 0.45).view(size, 1)
    chosen[:, 0] = chosen[:, IGNORED] = False
    whole = _uniform(batch.colour) < 0.06
    mask = chosen.gather(1, source.labels.flatten(1)).view_as(source.labels) | whole
    colour = torch.lerp(batch.colour, source.colour, functional.avg_pool2d(mask.float(), 3, 1, 1))

    owners = source.labels[..., ::2, ::2].flatten(1)
    both = mask[..., ::2, ::2] & (batch.depth > 0) & (source.depth > 0)
    behind, own = (
        torch.zeros_like(chosen, dtype=torch.float32).scatter_add(1, owners, (depth * both).flatten(1))
        for depth in (batch.depth, source.depth)
    )
    nearer = ((behind + 1e-3) / (own + 1e-3) * (1 - 0.1 * torch.rand_like(own))).gather(1, owners).view_as(batch.depth)
    depth = torch.where(mask[..., ::2, ::2], source.depth * torch.where(whole, 1, nearer), batch.depth)
    return Batch(colour, depth, torch.where(mask, source.labels, batch.labels))


def _another_sensor(depth: Tensor) -> Tensor:
    """Rescales, as estimated depth is; cuts the range; and blanks whole regions."""
    coarse = torch.rand(len(depth), 1, 5, 6, device=depth.device)
    blobs = functional.interpolate(coarse, depth.shape[2:], mode="bilinear")
    lost = (blobs < _uniform(depth, -2.5, 0.5)) | (depth > _uniform(depth, 0.5, 4).exp())
    return (depth * _uniform(depth, -0.25, 0.25).exp()).masked_fill(lost, 0)


def _another_camera(colour: Tensor, real: Tensor) -> Tensor:
    """Photos get most of it: the stills have been through a poor camera already."""
    real = real.view(-1, 1, 1, 1)
    blurred = _uniform(colour) < torch.where(real, 0.6, 0.2)
    colour = torch.where(blurred, _smeared(colour), colour)
    grey = colour.mean(1, keepdim=True)
    tint = torch.lerp(colour, colour.roll(1, 1), _uniform(colour, -0.3, 0.3) * (_uniform(colour) < 0.4)) - grey
    strength = torch.where(real, 1.0, 0.4)
    colour = (grey + tint * _uniform(colour, 0.5, 1.35)).clamp(min=0) ** (strength * _uniform(colour, -0.3, 0.3)).exp()
    gain = (strength * _uniform(colour, -0.4, 0.3) + _uniform(colour, -0.08, 0.08, channels=3)).exp()
    grain = torch.randn_like(colour) * 0.03 * _uniform(colour) ** 3
    return (colour * gain + _uniform(colour, -0.04, 0.07) + grain).clamp(0, 1)


def _smeared(colour: Tensor) -> Tensor:
    """Averages five copies along a line, each resampled and so a little softened."""
    grid = _grid(torch.eye(2, 3, device=colour.device)[None], colour)
    step = torch.randn(len(colour), 1, 1, 2, device=colour.device) * 0.01 * _uniform(colour) ** 2
    soft = torch.lerp(colour, functional.avg_pool2d(colour, 3, 1, 1), _uniform(colour))
    copies = (functional.grid_sample(soft, grid + n * step, "bilinear", "border", False) for n in range(-2, 3))
    return sum(copies, torch.zeros_like(colour)) / 5

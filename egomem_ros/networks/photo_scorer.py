"""What retrieval has learned: a projection, a calibrated score, and ESOM's Siamese head and relevance classifier."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from egomem_ros.geometry import Array
from egomem_ros.records import REID_SIZE
from egomem_ros.store.errors import StoreError

SHIPPED = Path(__file__).parents[1] / "weights" / "retrieval.safetensors"
SHARES = 0.4, 0.15, 0.45  # of shape, colour and fingerprint, in the similarity between two embeddings
NO_RIVAL = 0.35  # a similarity that chance gives; a lower one, or none in a memory of one object, proves no more
REID_CUES = [2, 5]  # of `pair_cues`
_HEADS = "cohort", "pair", "levels", "siamese", "relevance"


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 0.5 + 0.5 * np.tanh(logits / 2)
    return probabilities


def linear(cues: Array, weights: Array) -> Array:
    """The last weight is the bias."""
    logits: Array = cues @ weights[:-1] + weights[-1]
    return logits


def unit(vectors: Array) -> Array:
    scaled: Array = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9)
    return scaled


@dataclass(frozen=True)
class Projection:
    """Shrinks the directions in which views of one thing differ, and keeps those in which things do."""

    feature_mean: Array
    feature_axes: Array
    colour_mean: Array
    colour_axes: Array

    def __call__(self, descriptors: Array) -> Array:
        """Takes rows of a feature, a colour histogram and a fingerprint, and returns rows of unit length."""
        features, colours, fingerprints = np.split(descriptors, [len(self.feature_mean), -REID_SIZE], axis=1)
        shapes = (features - self.feature_mean) @ self.feature_axes
        parts = shapes, (colours - self.colour_mean) @ self.colour_axes, fingerprints
        return np.hstack([unit(part) * share**0.5 for part, share in zip(parts, SHARES)])

    @property
    def shape_size(self) -> int:
        return int(self.feature_axes.shape[1])


@dataclass(frozen=True)
class Matcher:
    project: Projection
    cohort: Array  # embeddings of photos of many things
    pair: Array  # weights of `pair_cues`, `commonness` and `rivals`
    levels: Array  # a row of sizes of memories, and a row of the logits that chance matches reach in them
    siamese: Array  # the diagonal of a bilinear form on the projected features
    relevance: Array  # weights of `relevance_cues`

    def tensors(self) -> dict[str, Array]:
        parts = vars(self.project) | {name: getattr(self, name) for name in _HEADS}
        return {name: np.ascontiguousarray(values, np.float32) for name, values in parts.items()}

    def scores(self, cues: Array, objects: int) -> Array:
        """Among more objects, more match by chance."""
        sizes, levels = self.levels
        return sigmoid(linear(cues, self.pair) - float(np.interp(np.log(objects), np.log(sizes), levels)))

    def siamese_scores(self, photo: Array, views: Array) -> Array:
        """Takes embeddings."""
        return sigmoid(linear((photo * views)[..., : self.project.shape_size], self.siamese))


@cache
def load_matcher(file: str, feature_size: int) -> Matcher | None:
    """Returns None if the shipped weights were made for another descriptor model."""
    try:
        tensors = load_file(Path(file).expanduser() if file else SHIPPED)
        heads = [tensors.pop(name) for name in _HEADS]
        matcher = Matcher(Projection(**tensors), *heads)
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        cause = f"{file} is no file from this release's `egomem train retrieval` ({error})"
        raise StoreError(f"retrieval_weights: {cause}") from None
    if len(matcher.project.feature_mean) == feature_size:
        return matcher
    if file:
        raise StoreError(f"retrieval_weights: {file} was trained for another descriptor model")
    return None


def relevance_cues(pixels: Array, whole: Array, features: Array) -> Array:
    """Size counts for no more than in the largest views of the training set."""
    return np.column_stack([np.log(np.clip(pixels, 50, 16_000) / 2000), whole, features])


def rivals(similarities: Array, count: int) -> Array:
    """Takes the photo's similarity to every object, best first. Returns the best other's, for the first `count`."""
    first, second = np.r_[similarities[:2], NO_RIVAL, NO_RIVAL][:2].clip(NO_RIVAL)
    best_others: Array = np.where(np.arange(count), first, second)
    return best_others


def commonness(centres: Array, cohort: Array) -> Array:
    """How well an object matches photos of other things: a plain mug needs a closer match than a patterned one."""
    count = max(len(cohort) // 50, 1)
    nearest: Array = np.partition(centres @ cohort.T, -count, axis=-1)[..., -count:].mean(axis=-1)
    return nearest


def pair_cues(photo: Array, views: Array, centre: Array, pixels: Array, shape_size: int) -> Array:
    """Returns how the photo's best-fitting row matches the nearest view and the views' mean, part by part.

    Last comes the size of the largest view: a thing that was seen well must match well.
    """
    row = photo[(photo @ centre).argmax()]
    starts = [0, shape_size, len(row) - REID_SIZE]
    parts = np.add.reduceat(row * [views[(views @ row).argmax()], centre], starts, axis=1)
    return np.append(parts, np.log(np.clip(pixels.max(), 200, 10_000) / 1200))

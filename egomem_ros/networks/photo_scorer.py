"""What retrieval has learned: how likely a photo shows a stay, and ESOM's Siamese head and relevance classifier."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from egomem_ros.geometry import Array, normalised
from egomem_ros.networks.errors import ModelError

SHIPPED = Path(__file__).parents[1] / "weights" / "retrieval.safetensors"
SHORTLISTED_STAYS = 40  # so many that one object's stays cannot crowd out its rivals
CHANCE = 0.35  # a similarity that chance gives; a lower one, or none in a memory of one object, proves no more
MOST_SUPPORT = 0.12  # what its object's other stays can add to a stay's similarity, since a link can be wrong
HALF_TRUSTED = 400  # pixels; a view of this size counts half as much as a large one
CROWD = slice(2, 8)  # the ranks of the objects that show how common the photo's look is
SMALLEST_MEMORY, LARGEST_MEMORY = 30, 1000  # objects; the scorer was fitted on no memory outside this range


def sigmoid(logits: Array) -> Array:
    probabilities: Array = 0.5 + 0.5 * np.tanh(logits / 2)
    return probabilities


def linear(features: Array, weights: Array) -> Array:
    """The last weight is the bias."""
    logits: Array = features @ weights[:-1] + weights[-1]
    return logits


@dataclass(frozen=True)
class DescriptorProjection:
    """Shrinks the directions in which views of one thing differ, and keeps those in which things do."""

    mean: Array
    feature_axes: Array
    colour_axes: Array
    reid_axes: Array
    shares: Array  # of the three parts, in the cosine between two embeddings

    def __call__(self, descriptors: Array) -> Array:
        """Takes rows of a feature, a colour histogram and a reid embedding, and returns embeddings of unit length."""
        parts = np.split(descriptors - self.mean, [len(self.feature_axes), -len(self.reid_axes)], axis=1)
        axes = self.feature_axes, self.colour_axes, self.reid_axes
        return np.hstack([normalised(part @ own) * share**0.5 for part, own, share in zip(parts, axes, self.shares)])


class StayViews(NamedTuple):
    """A stay as it is scored. Each array has a row for each view."""

    object_id: int
    embeddings: Array
    pixels: Array


@dataclass(frozen=True)
class Scorer:
    project: DescriptorProjection
    weights: Array  # of `stay_features`

    def __call__(self, photo: Array, stays: Sequence[StayViews], objects: int) -> Array:
        """Returns, for each shortlisted stay in a memory of so many objects, the probability that the photo shows it.

        The photo is one or more embeddings, of which any may match.
        """
        return sigmoid(linear(stay_features(photo, stays, objects), self.weights))


def stay_features(photo: Array, stays: Sequence[StayViews], objects: int) -> Array:
    """Returns a row for each stay: how well the photo matches it and its object, and how well it matches the others."""
    owners, counts = np.array([stay.object_id for stay in stays]), np.array([len(stay.pixels) for stay in stays])
    views, starts = np.vstack([stay.embeddings for stay in stays]), counts.cumsum() - counts
    pixels = np.hstack([stay.pixels for stay in stays]).astype(views.dtype)
    trusted = views * (pixels / (pixels + HALF_TRUSTED))[:, None]
    centres, same_object = normalised(np.add.reduceat(trusted, starts)), owners[:, None] == owners
    nearest_view = np.maximum.reduceat((views @ photo.T).max(axis=1), starts)
    own = (centres @ photo.T).max(axis=1)
    chain = (normalised(same_object.astype(centres.dtype) @ centres) @ photo.T).max(axis=1).clip(max=own + MOST_SUPPORT)
    rival = np.where(same_object, CHANCE, own.clip(CHANCE)).max(axis=1)
    # A photo that many objects match is of a plain thing, and needs a closer match than one of a patterned thing.
    by_object = np.where(same_object, own, -1).max(axis=1)[np.unique(owners, return_index=True)[1]]
    crowd = np.sort(np.r_[by_object, [CHANCE] * CROWD.stop])[::-1][CROWD].mean()
    # A thing that was seen well must match well.
    size = np.log(np.clip(np.maximum.reduceat(pixels, starts), 200, 8000) / 1200)
    memory = np.log(np.clip(objects, SMALLEST_MEMORY, LARGEST_MEMORY) / SMALLEST_MEMORY)
    return np.column_stack(np.broadcast_arrays(nearest_view, own, chain, rival, crowd, size, memory, crowd * memory))


@dataclass(frozen=True)
class PhotoMatcher:
    colour: Scorer
    grey: Scorer  # for a photo without colour
    siamese: Array  # a bilinear form on embeddings with a 1 appended
    relevance: Array  # weights of `relevance_features`

    @property
    def project(self) -> DescriptorProjection:
        return self.colour.project

    def scorer(self, grey: bool) -> Scorer:
        return self.grey if grey else self.colour

    def tensors(self) -> dict[str, Array]:
        tensors = {"siamese": self.siamese, "relevance": self.relevance}
        for kind, scorer in (("colour", self.colour), ("grey", self.grey)):
            parts = vars(scorer.project) | {"weights": scorer.weights}
            tensors |= {f"{kind}.{name}": values for name, values in parts.items()}
        return {name: np.ascontiguousarray(values, np.float32) for name, values in tensors.items()}


def _scorer(tensors: dict[str, Any], kind: str) -> Scorer:
    project = DescriptorProjection(*(tensors[f"{kind}.{field.name}"] for field in fields(DescriptorProjection)))
    return Scorer(project, tensors[f"{kind}.weights"])


@cache
def load_matcher(file: str, feature_size: int) -> PhotoMatcher | None:
    """Returns None if the shipped weights were made for another descriptor model."""
    try:
        tensors = load_file(Path(file).expanduser() if file else SHIPPED)
        matcher = PhotoMatcher(
            _scorer(tensors, "colour"), _scorer(tensors, "grey"), tensors["siamese"], tensors["relevance"]
        )
    except (OSError, SafetensorError, KeyError) as error:
        cause = f"{file} is no file from this release's `egomem train retrieval` ({error})"
        raise ModelError(f"retrieval_weights: {cause}") from None
    if len(matcher.project.feature_axes) == feature_size:
        return matcher
    if file:
        raise ModelError(f"retrieval_weights: {file} was trained for another descriptor model")
    return None


def siamese_scores(photo: Array, views: Array, form: Array) -> Array:
    """Takes embeddings, and returns a row of the views' scores for each of the photo's."""
    return sigmoid(linear(views, linear(photo, form).T).T)


def relevance_features(pixels: Array, whole: Array, features: Array) -> Array:
    """Size counts for no more than in the largest views of the training set."""
    return np.column_stack([np.log(np.clip(pixels, 50, 16_000) / 2000), whole, features])

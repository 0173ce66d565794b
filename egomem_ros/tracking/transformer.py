"""Whareformer's network in numpy: likelihood embedding, New Track token, one pre-norm encoder layer, linear head."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from egomem_ros.geometry import Array

PAPER_HEADS = 32


class Transformer:
    """Runs weights that are named as in the authors' checkpoints. Two ablations lack the token or the encoder."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self._weights = {name: np.ascontiguousarray(values.T, np.float32) for name, values in weights.items()}
        self._heads = int(weights["heads"].item()) if "heads" in weights else PAPER_HEADS
        self.has_new_track_token = "new_track_token" in weights

    def logits(self, features: Array, allowed: Array | None = None) -> Array:
        """Takes (observations, tracks, features) to (observations, 1 + tracks). Logit 0 stands for a new track."""
        embedded = np.maximum(self._linear("embedding.likelihood_embedding.0.", features.astype(np.float32)), 0)
        tokens = self._norm("embedding.likelihood_embedding.2.", embedded)
        padding = np.zeros(features.shape[:2], np.float32)
        if allowed is not None:
            padding[~allowed] = -np.inf
        if self.has_new_track_token:
            token = np.broadcast_to(self._weights["new_track_token"].ravel(), tokens[:, :1].shape)
            tokens = np.concatenate([token, tokens], axis=1)
            padding = np.concatenate([np.zeros_like(padding[:, :1]), padding], axis=1)
        if "encoder.norm.weight" in self._weights:
            tokens = self._encode(tokens, padding)
        logits: Array = (tokens @ self._weights["classifier.weight"])[..., 0] + padding
        if "shortcut.weight" in self._weights:
            logits[:, -features.shape[1] :] += self._linear("shortcut.", features)[..., 0]
        return logits

    def _encode(self, tokens: Array, padding: Array) -> Array:
        layer = "encoder.layers.0."
        tokens = tokens + self._attend(layer + "self_attn.", self._norm(layer + "norm1.", tokens), padding)
        inner = np.maximum(self._linear(layer + "linear1.", self._norm(layer + "norm2.", tokens)), 0)
        return self._norm("encoder.norm.", tokens + self._linear(layer + "linear2.", inner))

    def _attend(self, name: str, tokens: Array, padding: Array) -> Array:
        count, length, _ = tokens.shape
        parts = self._linear(name + "in_proj_", tokens).reshape(count, length, 3, self._heads, -1)
        queries, keys, values = np.ascontiguousarray(parts.transpose(2, 0, 3, 4, 1))  # (count, heads, width, length)
        # Keys lie along the first axis, since numpy reduces that one far faster than a short last axis.
        scores = np.empty((length, count, self._heads, length), np.float32)
        np.matmul(keys.swapaxes(2, 3), queries * keys.shape[2] ** -0.5, out=scores.transpose(1, 2, 0, 3))
        if padding.any():
            scores += padding.T[:, :, None, None]
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        mixed = values @ scores.transpose(1, 2, 0, 3) / scores.sum(axis=0)[:, :, None]
        return self._linear(name + "out_proj.", mixed.transpose(0, 3, 1, 2).reshape(tokens.shape))

    def _linear(self, name: str, values: Array) -> Array:
        flat: Array = values.reshape(-1, values.shape[-1]) @ self._weights[name + "weight"]
        flat += self._weights[name + "bias"]
        return flat.reshape(*values.shape[:-1], -1)

    def _norm(self, name: str, values: Array) -> Array:
        mean = _averaging(values.shape[-1])
        centred: Array = values - values @ mean
        centred /= np.sqrt((centred * centred) @ mean + 1e-5)
        centred *= self._weights[name + "weight"]
        centred += self._weights[name + "bias"]
        return centred


@cache
def _averaging(width: int) -> Array:
    """Returns the matrix that takes a mean, since a product is quicker than a reduction."""
    return np.full((width, 1), 1 / width, np.float32)

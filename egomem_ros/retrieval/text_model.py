"""Embeds texts and pictures with SigLIP, so that they can be compared."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from egomem_ros.geometry import Array, normalised
from egomem_ros.networks import conversions
from egomem_ros.networks.crops import as_planes, fit
from egomem_ros.networks.errors import ModelError
from egomem_ros.networks.hub import model_folder
from egomem_ros.networks.runtime import Network, Recipe
from egomem_ros.settings import Settings

_TOWERS = "egomem_ros.retrieval.text_networks"


class TextModel:
    """Each tower is loaded when it is first needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._text_recipe, self._picture_recipe = recipes(settings.memory.text_model)

    def text(self, wordings: Sequence[str]) -> Array:
        """Returns one embedding for some ways to say one thing."""
        return normalised(np.sum([self._texts(each) for each in wordings], axis=0))

    def picture(self, squares: Sequence[Array]) -> Array:
        """Returns one embedding for some framings of one view."""
        side = self._picture_recipe.shapes[0][-1]
        return normalised(np.sum([self._pictures(as_planes([fit(square, side)]))[0][0] for square in squares], axis=0))

    def vocabulary(self, texts: Sequence[str]) -> Array:
        """Returns a row for each text. They are cached on disk, and so is the text tower's conversion."""
        folder = conversions.folder().with_name("vocabulary")
        file, known = folder / f"{self._text_recipe.key()}.npz", {}
        keys = [hashlib.sha256(text.encode()).hexdigest()[:16] for text in texts]
        # The cache may be absent, or damaged, which the archive's checksums reveal.
        with suppress(Exception), np.load(file) as stored:
            known = dict(zip(stored["keys"].tolist(), stored["vectors"]))
        if new := {key: text for key, text in zip(keys, texts) if key not in known}:
            encoder = _TextEncoder(self._text_recipe, self._settings)  # not kept, as this process may need it no more
            known |= {key: encoder(text).astype(np.float16) for key, text in new.items()}
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                draft = file.with_suffix(f".{os.getpid()}.npz")
                np.savez(draft, keys=list(known), vectors=list(known.values()))
                draft.replace(file)
        return np.array([known[key] for key in keys], np.float32)

    @cached_property
    def _texts(self) -> "_TextEncoder":
        return _TextEncoder(self._text_recipe, self._settings)

    @cached_property
    def _pictures(self) -> Network:
        return Network(self._picture_recipe, self._settings.perception)


class _TextEncoder:
    def __init__(self, recipe: Recipe, settings: Settings) -> None:
        folder = model_folder(settings.memory.text_model)
        self._weights = safe_open(folder / "model.safetensors", "np")
        self._positions = self._weights.get_tensor("text_model.embeddings.position_embedding.weight")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(len(self._positions))
        self._network = Network(recipe, settings.perception)

    def __call__(self, text: str) -> Array:
        """The model was trained on lower-case captions, padded to their full length."""
        words = self._weights.get_slice("text_model.embeddings.token_embedding.weight")
        ids = self._tokenizer.encode(text.lower()).ids
        tokens = np.concatenate([words[n : n + 1] for n in ids]) + self._positions
        embedding: Array = self._network(tokens[None].astype(np.float32))[0][0]
        return embedding


def recipes(model: str) -> tuple[Recipe, ...]:
    """Returns the text tower and the picture tower. Sizes that a model does not state are transformers' defaults."""
    folder = model_folder(model)
    needed = [folder / name for name in ("config.json", "model.safetensors", "tokenizer.json")]
    if (
        not all(path.exists() for path in needed)
        or (config := json.loads(needed[0].read_text()))["model_type"] != "siglip"
    ):
        raise ModelError(f"{model} is not a SigLIP 2 model of fixed resolution in one safetensors file")
    text, side = config["text_config"], config["vision_config"].get("image_size", 224)
    shapes = {
        "TextTower": (1, text.get("max_position_embeddings", 64), text.get("hidden_size", 768)),
        "PictureTower": (1, 3, side, side),
    }
    return tuple(Recipe(f"{_TOWERS}:{name}", (model,), (shape,), quantised="layers") for name, shape in shapes.items())

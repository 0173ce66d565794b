"""Embeds texts and crops with SigLIP, so that they can be compared."""

import json
import re

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from egomem_ros.geometry import Array
from egomem_ros.networks.crops import as_planes, square_crop
from egomem_ros.networks.errors import ModelError
from egomem_ros.networks.hub import model_folder
from egomem_ros.networks.runtime import Network, Recipe
from egomem_ros.sensors.images import decode_image
from egomem_ros.settings import Settings

_TOWERS = "egomem_ros.retrieval.text_networks"


class TextEncoder:
    def __init__(self, settings: Settings) -> None:
        model = settings.memory.text_model
        recipe = recipes(model)[0]
        folder = model_folder(model)
        self._weights = safe_open(folder / "model.safetensors", "np")
        self._positions = self._weights.get_tensor("text_model.embeddings.position_embedding.weight")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.enable_truncation(len(self._positions))
        self._network = Network(recipe, settings.perception)

    def __call__(self, text: str) -> Array:
        """The model was trained on lower-case captions, padded to their full length."""
        words = self._weights.get_slice("text_model.embeddings.token_embedding.weight")
        subject = re.sub(r"^(my|the|an?) ", "", " ".join(text.lower().split()))
        ids = self._tokenizer.encode(f"a photo of a {subject}.").ids
        tokens = np.concatenate([words[n : n + 1] for n in ids]) + self._positions
        embedding: Array = self._network(tokens[None].astype(np.float32))[0][0]
        return embedding


class CropEncoder:
    def __init__(self, settings: Settings) -> None:
        recipe = recipes(settings.memory.text_model)[1]
        self._side = recipe.shapes[0][-1]
        self._network = Network(recipe, settings.perception)

    def __call__(self, jpeg: bytes) -> Array:
        square = square_crop(decode_image(jpeg), None, self._side)
        embedding: Array = self._network(as_planes([square]))[0][0]
        return embedding


def recipes(model: str) -> tuple[Recipe, Recipe]:
    """Returns the text tower and the picture tower. Sizes that a model does not state are transformers' defaults."""
    folder = model_folder(model)
    needed = [folder / name for name in ("config.json", "model.safetensors", "tokenizer.json")]
    if (
        not all(path.exists() for path in needed)
        or (config := json.loads(needed[0].read_text()))["model_type"] != "siglip"
    ):
        raise ModelError(f"{model} is not a SigLIP 2 model of fixed resolution in one safetensors file")
    text, side = config["text_config"], config["vision_config"].get("image_size", 224)
    shapes = (1, text.get("max_position_embeddings", 64), text.get("hidden_size", 768)), (1, 3, side, side)
    return Recipe(f"{_TOWERS}:TextTower", (model,), shapes[:1]), Recipe(f"{_TOWERS}:PictureTower", (model,), shapes[1:])

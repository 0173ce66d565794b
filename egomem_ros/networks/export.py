"""`python -m egomem_ros.networks.export RECIPE FILE` writes a recipe's module as ONNX."""

import json
import sys
import tempfile
from pathlib import Path

import torch

from egomem_ros.errors import EgomemError
from egomem_ros.networks.runtime import Recipe


def export(recipe: Recipe, file: Path) -> None:
    module = recipe.build()
    names = [f"input{n}" for n in range(len(recipe.shapes))]
    file.parent.mkdir(parents=True, exist_ok=True)
    # Several nodes may start at once, so the file appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch, torch.no_grad():
        draft = Path(scratch, file.name)
        torch.onnx.export(
            module,
            tuple(torch.rand(shape) for shape in recipe.shapes),
            draft,
            input_names=names,
            dynamic_axes={name: {axis: f"{name}_{axis}" for axis in recipe.free_axes} for name in names},
            opset_version=17,
            dynamo=False,
        )
        draft.replace(file)


if __name__ == "__main__":
    try:
        export(Recipe(**json.loads(sys.argv[1])), Path(sys.argv[2]))
    except EgomemError as error:
        sys.exit(str(error))

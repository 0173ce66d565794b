"""`python -m egomem_ros.networks.export RECIPE KEY` writes a recipe's module as ONNX, into the cache."""

import json
import re
import sys
import tempfile
from pathlib import Path

import onnx
import torch

from egomem_ros.errors import explain
from egomem_ros.geometry import Array
from egomem_ros.networks import conversions
from egomem_ros.networks.runtime import Recipe


def export(recipe: Recipe, key: str) -> None:
    module = recipe.build()
    names = [f"input{n}" for n in range(len(recipe.shapes))]
    conversions.folder().mkdir(parents=True, exist_ok=True)
    # Several nodes may start at once, so the file appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=conversions.folder()) as scratch, torch.no_grad():
        draft = Path(scratch, "draft.onnx")
        torch.onnx.export(
            module,
            tuple(torch.rand(shape) for shape in recipe.shapes),
            draft,
            input_names=names,
            dynamic_axes={name: {axis: f"{name}_{axis}" for axis in recipe.free_axes} for name in names},
            opset_version=17,
            dynamo=False,
        )
        if recipe.quantised:
            _quantise(draft, recipe.quantised)
        if recipe.calibrated:
            _calibrate(draft, recipe.calibrated, [dict(zip(names, inputs)) for inputs in module.examples()])
        _fuse(draft)
        draft.replace(conversions.folder() / f"{key}-{conversions.checksum(draft)}.onnx")


def _quantise(file: Path, pattern: str) -> None:
    """Rounds the weights to int8. The activations are scaled as they come, so no calibration is needed."""
    from onnxruntime.quantization import quantize_dynamic  # only now that its telemetry has been switched off

    model = onnx.load(file)
    names = [node.name for node in model.graph.node if node.op_type == "MatMul" and re.search(pattern, node.name)]
    if names:  # an empty list would stand for all
        quantize_dynamic(model, file, ["MatMul"], per_channel=True, nodes_to_quantize=names)


def _calibrate(file: Path, pattern: str, feeds: list[dict[str, Array]]) -> None:
    """Convolutions are quick in int8 only if the ranges of their activations are known beforehand."""
    from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static

    class Reader(CalibrationDataReader):
        def get_next(self) -> dict[str, Array] | None:
            return feeds.pop() if feeds else None

    kinds = ["Conv", "Relu"]
    names = [
        node.name for node in onnx.load(file).graph.node if node.op_type in kinds and re.search(pattern, node.name)
    ]
    quantize_static(
        file,
        file,
        Reader(),
        op_types_to_quantize=kinds,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        nodes_to_quantize=names,
    )


def _fuse(file: Path) -> None:
    """Does once what ONNX Runtime would do to the graph at every start. What depends on the CPU is left to it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(fused := file.with_name("fused.onnx"))
    onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
    fused.replace(file)


if __name__ == "__main__":
    try:
        export(Recipe(**json.loads(sys.argv[1])), sys.argv[2])
    except Exception as error:
        sys.exit(explain(error))

"""Runs a torch module on arrays: with torch on CUDA, and with ONNX Runtime on a CPU.

On a CPU the module is exported once, in a process of its own, and cached. Later starts need no torch, which saves
seconds and several hundred megabytes.
"""

import ctypes
import hashlib
import importlib
import json
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from egomem_ros.geometry import Array
from egomem_ros.networks import conversions
from egomem_ros.networks.errors import ModelError
from egomem_ros.networks.hub import REVISIONS
from egomem_ros.networks.settings import NetworkSettings

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it once, as it is imported

log = logging.getLogger(__name__)

SMALL_BYTES = 50_000_000  # of a converted network; DINOv2-small is under this in int8 alone
# DINOv2's first layer has a few huge activations, and in int8 it alone would cause five sixths of the error.
AFTER_FIRST_LAYER = r"/layers?\.[1-9]"


@dataclass(frozen=True)
class Recipe:
    """Names a torch module without importing torch. The module takes float32 tensors and returns a tuple of tensors."""

    builder: str  # `package.module:function`
    arguments: tuple[str | int | float, ...]
    shapes: tuple[tuple[int, ...], ...]  # of example inputs
    free_axes: tuple[int, ...] = ()  # axes of the inputs that may differ from the examples'
    quantised: str = ""  # a pattern for the names of the ONNX matrix products that may run in int8
    calibrated: str = ""  # likewise of convolutions, whose ranges are measured on the module's `examples()`

    def build(self) -> Any:
        module, function = self.builder.split(":")
        return getattr(importlib.import_module(module), function)(*self.arguments).eval()

    def key(self) -> str:
        """It changes with the source of the builder and its imports, and with any model or file in the arguments."""
        digest = hashlib.sha256(repr(replace(self, arguments=())).encode())
        for file in conversions.sources(self.builder.split(":")[0]):
            digest.update(file.read_bytes())
        for argument in map(str, self.arguments):
            path = Path(argument).expanduser()
            # A file counts by its bytes alone, so that a cache serves an install in any place.
            digest.update(path.read_bytes() if path.is_file() else f"{argument}{REVISIONS.get(argument)}".encode())
            for file in sorted([*path.glob("*.safetensors"), *path.glob("config.json")] if argument else []):
                digest.update(file.read_bytes())
        return digest.hexdigest()[:24]


@cache
def _has_cuda() -> bool:
    try:
        ctypes.CDLL("libcuda.so.1")  # without a driver, torch need not be imported to learn the answer
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()


@cache
def has_int8() -> bool:
    """Tells whether the CPU has dot products of bytes. Without them int8 is no faster, and its sums can overflow."""
    return not {"avx512_vnni", "avx_vnni", "asimddp"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())


def choose_device(settings: NetworkSettings) -> str:
    if settings.device == "cuda" and not _has_cuda():
        raise ModelError("device is cuda, but torch finds no CUDA device")
    return "cuda" if settings.device != "cpu" and _has_cuda() else "cpu"


class Network:
    """Calls the module with arrays, and returns its outputs as arrays."""

    def __init__(self, recipe: Recipe, settings: NetworkSettings) -> None:
        self.device = choose_device(settings)
        self._run: Runner
        if self.device == "cpu" and settings.runtime == "auto":
            in_int8 = settings.precision == "auto" and has_int8()
            self._run = _onnx_runner(recipe if in_int8 else replace(recipe, quantised="", calibrated=""))
        else:
            from egomem_ros.networks.torch_runner import TorchRunner

            self._run = TorchRunner(
                recipe.build(), self.device, tuned=self.device == "cuda" and settings.precision == "auto"
            )

    def __call__(self, *inputs: Array) -> list[Array]:
        return self._run(inputs)


Runner = Callable[[tuple[Array, ...]], list[Array]]


def _usable_cores() -> int:
    cores, limit = len(os.sched_getaffinity(0)), os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(limit) or cores) if limit.isdigit() else cores


def _threads_for(file: Path) -> int:
    """A small network's steps are so short that waking threads costs much, so it leaves half the cores to tracking."""
    cores = len(os.sched_getaffinity(0))
    return min(_usable_cores(), max(cores // 2, 1) if file.stat().st_size < SMALL_BYTES else cores)


def _converted(recipe: Recipe) -> Path:
    import onnxruntime

    # A conversion holds fused operators, which are those of one version.
    key, name = f"{recipe.key()}_{onnxruntime.__version__}", recipe.builder.split(":")[1]
    conversions.claim(repr(recipe), key)
    if file := conversions.intact(key):
        return file
    log.info("converting %s for this machine, once; its model is downloaded first", name)
    command = [sys.executable, "-m", "egomem_ros.networks.export", json.dumps(asdict(recipe)), key]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode < 0:
        raise ModelError(f"the conversion of {name} was killed; there may be too little RAM")
    if not (file := conversions.intact(key)):
        raise ModelError((done.stderr.strip() or f"the conversion of {name} has vanished").splitlines()[-1])
    return file


def _onnx_runner(recipe: Recipe) -> Runner:
    import onnxruntime

    file = _converted(recipe)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = _threads_for(file)
    options.log_severity_level = 3
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # idle threads would starve following
    session = onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])
    names = {item.name for item in session.get_inputs()}

    def run(inputs: tuple[Array, ...]) -> list[Array]:
        feed = {name: values for n, values in enumerate(inputs) if (name := f"input{n}") in names}
        outputs: list[Array] = session.run(None, feed)
        return outputs

    return run

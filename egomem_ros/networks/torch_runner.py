"""Runs a module with torch. Tuned for CUDA, it works in half precision and replays recorded graphs."""

import threading
from dataclasses import dataclass

import torch
from torch import Tensor

from egomem_ros.geometry import Array

MOST_GRAPHS = 12  # each holds its working memory on the GPU
_BUSY = threading.Lock()  # for all networks: no other may run while CUDA records a graph


@dataclass(frozen=True)
class _Graph:
    """Networks this small take longer to launch, kernel by kernel, than to run; a graph is one launch."""

    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    outputs: list[Tensor]


class TorchRunner:
    def __init__(self, module: torch.nn.Module, device: str, tuned: bool) -> None:
        self.module, self.device, self.tuned = module.to(device), device, tuned
        self._graphs: dict[tuple[tuple[int, ...], ...], _Graph | None] = {}  # None for shapes that have come once
        self._busy = _BUSY if tuned else threading.Lock()

    def __call__(self, inputs: tuple[Array, ...]) -> list[Array]:
        tensors, shapes = [torch.from_numpy(values) for values in inputs], tuple(values.shape for values in inputs)
        with self._busy, torch.inference_mode():
            if shapes in self._graphs:
                recorded = self._graphs[shapes] = self._graphs[shapes] or self._record(tensors)
                for place, tensor in zip(recorded.inputs, tensors):
                    place.copy_(tensor)
                recorded.graph.replay()
                outputs = recorded.outputs
            else:
                outputs = self._forward([tensor.to(self.device) for tensor in tensors])
                if self.tuned and len(self._graphs) < MOST_GRAPHS:
                    self._graphs[shapes] = None
            return [output.cpu().numpy() for output in outputs]

    def _forward(self, tensors: list[Tensor]) -> list[Tensor]:
        with torch.autocast("cuda", torch.float16, enabled=self.tuned, cache_enabled=False):
            return [output.float() if output.is_floating_point() else output for output in self.module(*tensors)]

    def _record(self, tensors: list[Tensor]) -> _Graph:
        graph, inputs = torch.cuda.CUDAGraph(), [tensor.to(self.device) for tensor in tensors]
        with torch.cuda.graph(graph, capture_error_mode="thread_local"):
            outputs = self._forward(inputs)
        return _Graph(graph, inputs, outputs)

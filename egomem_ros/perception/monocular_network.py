"""A depth model from the hub, such as Depth Anything or DPT, with its own preprocessing."""

import json

import torch
from torch import nn
from transformers import AutoModelForDepthEstimation

from egomem_ros.networks import hub
from egomem_ros.networks.errors import ModelError

_METRIC_FAMILIES = ("zoedepth", "glpn")


class DepthNetwork(nn.Module):
    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, model: str) -> None:
        super().__init__()
        self.model = hub.load(AutoModelForDepthEstimation, model)
        try:  # the image processors themselves would need torchvision
            preprocessing = json.loads((hub.model_folder(model) / "preprocessor_config.json").read_bytes())
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load the model {model}: {error}") from None
        size = preprocessing.get("size", 384)
        self.size = (size["height"], size["width"]) if isinstance(size, dict) else (size, size)
        self.register_buffer("mean", torch.tensor(preprocessing.get("image_mean", [0.0] * 3)).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor(preprocessing.get("image_std", [1.0] * 3)).view(3, 1, 1))
        config = self.model.config
        self.metric = config.model_type in _METRIC_FAMILIES or getattr(config, "depth_estimation_type", "") == "metric"

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns a prediction for each RGB image, and whether that is in metres rather than relative inverse depth."""
        pixels = nn.functional.interpolate(images, self.size, mode="bilinear")
        return self.model((pixels - self.mean) / self.deviation).predicted_depth, torch.tensor([self.metric])

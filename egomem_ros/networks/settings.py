"""Settings of the networks."""

from dataclasses import dataclass

from egomem_ros.declaration import setting


@dataclass(frozen=True)
class NetworkSettings:
    discovery_threshold: float = setting(0.3, "The least score of a mask from the shipped network.", low=0, high=1)
    discovery_weights: str = setting("", "A file from `egomem train discovery`, in place of the shipped weights.")
    descriptor_model: str = setting("facebook/dinov2-small", "A DINOv2 model, by hub name or folder.")
    crop_size: int = setting(112, "The side, in pixels, of the crops that are described.", low=56, high=518)
    device: str = setting(
        "auto", "Where networks run: `auto` takes CUDA if there is one.", choices=("auto", "cpu", "cuda")
    )
    runtime: str = setting("auto", "`auto` is ONNX Runtime on a CPU, and torch on CUDA.", choices=("auto", "torch"))
    precision: str = setting(
        "auto", "`auto` is half precision on CUDA, and int8 on a CPU that is faster at it.", choices=("auto", "fp32")
    )

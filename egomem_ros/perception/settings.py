"""Settings of perception."""

from dataclasses import dataclass

from egomem_ros.declaration import CROPS_ONLY, setting
from egomem_ros.networks.settings import NetworkSettings


@dataclass(frozen=True)
class PerceptionSettings(NetworkSettings):
    discoverer: str = setting(
        "open_world",
        "Where objects come from: the shipped network, a hub detector, or the detections topic.",
        choices=("open_world", "detector", "topic"),
    )
    detector_model: str = setting("facebook/detr-resnet-50", "Any transformers object detector, by hub name or folder.")
    detector_threshold: float = setting(0.3, "The least score of a box from the detector or the topic.", low=0, high=1)
    refine_masks: bool = setting(False, "Replace every mask with one from SAM 2.1. About 2 s a frame on a CPU.")
    mask_model: str = setting("facebook/sam2.1-hiera-tiny", "The SAM 2.1 model, by hub name or folder.")
    depth_model: str = setting(
        "", "A monocular depth model, such as depth-anything/Depth-Anything-V2-Small-hf, to fill in missing depth."
    )
    blur_people: bool = setting(True, "Blur people in every picture that leaves perception.")
    crops_only: bool = setting(False, CROPS_ONLY)
    every_frame: bool = setting(False, "Discover and describe in every frame, and follow nothing, as the papers do.")
    key_frame_gap: float = setting(0.4, "The least seconds between key frames.", low=0, high=10)
    key_frame_timeout: float = setting(
        1.5, "The most seconds between key frames, unless the image is still.", low=0, high=60
    )
    discovery_delay: float = setting(0.3, "Seconds from a key frame to the use of its result.", low=0, high=5)

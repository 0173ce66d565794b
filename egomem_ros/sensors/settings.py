"""Settings for turning messages into frames."""

from dataclasses import dataclass

from egomem_ros.setting import setting


@dataclass(frozen=True)
class SensorSettings:
    world_frame: str = setting("", "The TF frame in which objects are kept; found from the TF tree when empty.")

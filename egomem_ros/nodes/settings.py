"""Settings of the live nodes."""

from dataclasses import dataclass

from egomem_ros.declaration import setting


@dataclass(frozen=True)
class NodeSettings:
    autostart: bool = setting(True, "The nodes configure and activate themselves. Turn off for a lifecycle manager.")
    drop_frames: bool = setting(
        True, "Under overload, the live nodes skip to the newest frame. Turn off to get the result of a replay."
    )

"""Settings of the tracker."""

from dataclasses import dataclass

from egomem_ros.setting import setting


@dataclass(frozen=True)
class TrackerSettings:
    assigner: str = setting("egomem", "Matches observations to tracks.", choices=("egomem", "whareformer", "lmk"))
    map_id: str = setting("", "Names the world origin. Positions stored under the same name are trusted at once.")

"""Settings of the tracker."""

from dataclasses import dataclass

from egomem_ros.declaration import setting


@dataclass(frozen=True)
class TrackerSettings:
    assigner: str = setting("egomem", "Matches observations to tracks.", choices=("egomem", "whareformer", "lmk"))
    map_id: str = setting("", "Names the map. Positions stored under the same name are trusted at once.")
    assigner_weights: str = setting("", "A file from `egomem train tracker`, in place of the shipped weights.")
    shortlist: int = setting(12, "How many tracks an observation is weighed against; 0 is all.", low=0, high=1000)
    max_clusters: int = setting(
        8, "The most appearance clusters of a `whareformer` track; 0 is no limit.", low=0, high=1000
    )
    conflicts: str = setting(
        "greedy", "How `whareformer` settles observations that choose the same track.", choices=("greedy", "hungarian")
    )
    pruning: str = setting(
        "authors",
        "When `whareformer` prunes clusters: at intervals (its authors' code) or after a gap (the paper).",
        choices=("authors", "paper"),
    )
    hold_back: float = setting(
        0.5, "Seconds that `egomem` may wait before it reports a doubtful new object.", low=0, high=5
    )

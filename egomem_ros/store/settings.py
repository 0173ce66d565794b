"""Settings of the memory."""

from dataclasses import dataclass
from pathlib import Path

from egomem_ros.declaration import CROPS_ONLY, setting


@dataclass(frozen=True)
class MemorySettings:
    memory: str = setting(
        "~/.local/share/egomem/memory.db",
        "The memory file. Unless it is set, a replay writes a new one, named after the recording.",
    )
    budget_mb: float = setting(500.0, "The most megabytes that the memory takes on disk.", low=5, high=1e6)
    crops_only: bool = setting(False, CROPS_ONLY)
    view_policy: str = setting(
        "diverse",
        "Which views are kept: the most different good ones, or one of ESOM's four policies.",
        choices=("diverse", "mr1", "mr2", "mr3", "mr4"),
    )
    max_views: int = setting(
        12, "The most views of a thing in one place that the `diverse` policy keeps.", low=1, high=64
    )
    retrieval: str = setting(
        "calibrated",
        "How photos are matched: by our calibrated score, or by ESOM's mean cosine or Siamese head.",
        choices=("calibrated", "cosine", "siamese"),
    )
    retrieval_weights: str = setting("", "A file from `egomem train retrieval`, in place of the shipped weights.")
    match_threshold: float = setting(0.5, "The least score of a match; below it, a thing is not seen.", low=0, high=1)
    text_model: str = setting(
        "google/siglip2-base-patch16-224", "The SigLIP model for text queries and labels, or `none` for neither."
    )
    vocabulary: str = setting("", "A text file of more kinds of things, one a line, for labels and text queries.")
    base_radius: float = setting(0.25, "Metres from a goal to any obstacle, at least.", low=0.05, high=0.6)
    reembed: bool = setting(False, "Describe stored crops anew when the descriptor has changed, rather than refuse.")

    @property
    def reads_text(self) -> bool:
        return self.text_model.lower() != "none"

    @property
    def path(self) -> Path:
        return Path(self.memory).expanduser()

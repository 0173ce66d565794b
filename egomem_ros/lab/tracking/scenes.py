"""The fixed walks for training and testing, and a folder that keeps their detections and the training episodes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from egomem_ros.lab.errors import DataError
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.tracking.detections import CachedDetections, load_detections, save_detections
from egomem_ros.lab.tracking.episodes import Episode, load_episode, save_episode
from egomem_ros.perception.settings import PerceptionSettings

COUNTS = {"test": 4, "train": 8}
SECONDS = {"test": 720.0, "train": 240.0}
_FIRST_SEEDS = {"test": 9000, "train": 1000}
# In twelve minutes an object changes place about three times, and a fifth of them are twins or look-alikes.
_BUSY: dict[str, Any] = {
    "rate": 2.0,
    "objects": 30,
    "changes_per_minute": 6.0,
    "twin_share": 0.07,
    "look_alike_share": 0.15,
}


@dataclass(frozen=True)
class Library:
    """A folder of cached detections, and the folders of scans, textures and photos from which more can be made."""

    folder: Path
    scans: Path | None = None
    textures: Path | None = None
    photos: Path | None = None
    settings: PerceptionSettings = PerceptionSettings()
    most_walks: int = max(COUNTS.values())  # to render, of each kind
    longest: float = max(SECONDS.values())  # seconds of a walk that is rendered

    def detections(self, kind: str) -> Sequence[CachedDetections]:
        if paths := sorted(self.folder.glob(f"{kind}_*.npz")):
            return [load_detections(path) for path in paths]
        raise DataError(f"{self.folder} holds no {kind} walks; give --scans and --textures to render them")

    def lacking(self, kinds: Sequence[str]) -> dict[str, Callable[[], None]]:
        """Returns a job for each video that is yet to be made, and can be."""
        if not (self.scans or self.textures):
            return {}
        wanted = [(kind, number) for kind in kinds for number in range(min(COUNTS[kind], self.most_walks))]
        return {self._path(*each).stem: partial(self.make, *each) for each in wanted if not self._path(*each).exists()}

    def _path(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}_{number:02d}.npz"

    def make(self, kind: str, number: int) -> None:
        from egomem_ros.lab.sim.walks import Walk
        from egomem_ros.lab.tracking.true_detections import detect_true_masks

        assets = self._assets("held-out" if kind == "test" else "train")
        walk = Walk(assets, _FIRST_SEEDS[kind] + number, seconds=min(SECONDS[kind], self.longest), **_BUSY)
        save_detections(detect_true_masks(walk, self.settings), self._path(kind, number))

    def episodes(self, count: int) -> list[Episode]:
        if not all(self._episode_path(seed).exists() for seed in range(count)):
            raise DataError(
                f"{self.folder} holds fewer than {count} episodes; give --scans and --textures to render them"
            )
        return [load_episode(self._episode_path(seed), self.settings) for seed in range(count)]

    def lacking_episodes(self, count: int) -> dict[str, Callable[[], None]]:
        lacking = [
            seed for seed in range(count) if (self.scans or self.textures) and not self._episode_path(seed).exists()
        ]
        return {self._episode_path(seed).stem: partial(self.make_episode, seed) for seed in lacking}

    def make_episode(self, seed: int) -> None:
        """The scans are those that the re-identification network has not learnt from, as real things are."""
        from egomem_ros.lab.tracking.recording import record_episode

        save_episode(record_episode(self._assets("held-out"), self.settings, seed), self._episode_path(seed))

    def _episode_path(self, seed: int) -> Path:
        return self.folder / f"episode_{seed:04d}.pickle"

    def _assets(self, split: str) -> Assets:
        if not self.scans or not self.textures:
            raise DataError("rendering needs both --scans and --textures")
        self.folder.mkdir(parents=True, exist_ok=True)
        return Assets.load(self.scans, self.textures, self.photos, split)

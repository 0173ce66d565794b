"""The fixed walks for training and testing, and a folder that keeps their tapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from egomem_ros.lab.tracking.errors import DataError
from egomem_ros.lab.tracking.tapes import Tape, load_tape, save_tape
from egomem_ros.perception.settings import PerceptionSettings

COUNTS = {"test": 4, "train": 8, "perceived": 55}
_FIRST_SEEDS = {"test": 9000, "train": 1000, "perceived": 2000}
# In twelve minutes an object changes place about three times, and a fifth of them are twins or look-alikes.
_BUSY = {"rate": 2.0, "objects": 30, "changes_per_minute": 6.0, "twin_share": 0.07, "look_alike_share": 0.15}


@dataclass(frozen=True)
class Library:
    """A folder of tapes, and the folders of scans, textures and photos from which more can be made."""

    folder: Path
    scans: Path | None = None
    textures: Path | None = None
    photos: Path | None = None
    settings: PerceptionSettings = PerceptionSettings()

    def tapes(self, kind: str) -> Sequence[Tape]:
        if paths := sorted(self.folder.glob(f"{kind}_*.npz")):
            return [load_tape(path) for path in paths]
        raise DataError(f"{self.folder} holds no {kind} walks; give --scans and --textures to render them")

    def lacking(self, kinds: Sequence[str]) -> dict[str, Callable[[], None]]:
        """Returns a job for each tape that is yet to be made, and can be."""
        if not (self.scans or self.textures):
            return {}
        wanted = [(kind, number) for kind in kinds for number in range(COUNTS[kind])]
        return {self._path(*each).stem: partial(self.make, *each) for each in wanted if not self._path(*each).exists()}

    def _path(self, kind: str, number: int) -> Path:
        return self.folder / f"{kind}_{number:02d}.npz"

    def make(self, kind: str, number: int) -> None:
        if not self.scans or not self.textures:
            raise DataError("rendering needs both --scans and --textures")
        from egomem_ros.lab.sim.assets import Assets
        from egomem_ros.lab.sim.walks import Walk
        from egomem_ros.lab.tracking.taping import tape_perception, tape_true_masks

        assets = Assets.load(self.scans, self.textures, self.photos, "held-out" if kind == "test" else "train")
        seed = _FIRST_SEEDS[kind] + number
        walk = Walk(assets, seed, **choices(kind, seed))
        if kind == "perceived":
            tape = tape_perception(walk, self.settings, depth=number % 6 != 5)
        else:
            tape = tape_true_masks(walk, self.settings)
        self.folder.mkdir(parents=True, exist_ok=True)
        save_tape(tape, self._path(kind, number))


def choices(kind: str, seed: int) -> dict[str, Any]:
    if kind != "perceived":
        return {**_BUSY, "seconds": 720.0 if kind == "test" else 240.0}
    rng = np.random.default_rng(seed)
    return {
        "seconds": 90.0,
        "rate": 10.0 if seed % 4 == 0 else 5.0,
        "objects": int(rng.integers(20, 44)),
        "stations": int(rng.integers(3, 5)),
        "dwell": (3.0, 6.5),
        "changes_per_minute": float(rng.choice([2, 8, 14, 20])),
        "twin_share": float(rng.choice([0.0, 0.05, 0.1])),
        "look_alike_share": float(rng.uniform(0, 0.15)),
        "far_share": float(rng.choice([0.0, 0.15, 0.4])),
        "pose_error": float(rng.choice([0.01, 0.01, 0.03, 0.05])),
    }

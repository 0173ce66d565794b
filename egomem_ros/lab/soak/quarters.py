"""A soak's figures by quarter, and whether they stay level."""

from dataclasses import dataclass
from pathlib import Path

import psutil

from egomem_ros.errors import EgomemError

MOST_GROWTH = 0.1


class SoakError(EgomemError):
    pass


@dataclass(frozen=True)
class Quarter:
    frames: int
    ram_mb: float  # the most that was resident
    cpu_ms: float  # for a frame, on average
    file_mb: float  # the most, with the log
    objects: int  # in the memory at its end
    more: dict[str, float]


@dataclass
class Peaks:
    process: psutil.Process
    memory: Path
    ram_mb: float = 0.0
    file_mb: float = 0.0

    def sample(self) -> None:
        self.ram_mb = max(self.ram_mb, self.process.memory_info().rss / 1e6)
        files = self.memory.parent.glob(f"{self.memory.name}*")
        self.file_mb = max(self.file_mb, sum(file.stat().st_size for file in files) / 1e6)


def growth(quarters: list[Quarter]) -> dict[str, float]:
    """Returns how far the worst later quarter is above the first, as a share."""
    first, *later = quarters
    return {
        "RAM": max(quarter.ram_mb for quarter in later) / first.ram_mb - 1,
        "time for a frame": max(quarter.cpu_ms for quarter in later) / first.cpu_ms - 1,
    }


def faults(quarters: list[Quarter], budget_mb: float) -> list[str]:
    grown = [f"{name} grew by {share:.0%}" for name, share in growth(quarters).items() if share >= MOST_GROWTH]
    largest = max(quarter.file_mb for quarter in quarters)
    return grown + [f"the file reached {largest:.1f} MB, over its budget of {budget_mb:g}"] * (largest > budget_mb)

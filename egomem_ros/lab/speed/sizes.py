"""Renders bags of small and large images, with few and many objects in view."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.bags import write_bag
from egomem_ros.lab.sim.walks import Walk

_ONE_TABLE = {"stations": 1, "largest": 0.16, "sweep": 0, "far_share": 0, "carry_share": 0, "touching": 0.1}
SIZES: dict[str, dict[str, Any]] = {
    "320x240": {"width": 320, "height": 240},
    "1920x1440": {"width": 1920, "height": 1440},
    "5 objects": {"objects": 5, **_ONE_TABLE},
    "100 objects": {"objects": 100, **_ONE_TABLE},
}


def render_sizes(assets: Assets, folder: Path, seconds: float, seed: int = 0) -> Iterator[tuple[str, Path]]:
    for name, choices in SIZES.items():
        write_bag(Walk(assets, seed, seconds=seconds, **choices), folder / name)
        yield name, folder / name

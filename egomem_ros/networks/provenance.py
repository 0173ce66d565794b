"""Names what makes each part of a descriptor. Parts can be compared only if their makers are the same."""

import zlib
from functools import cache
from pathlib import Path

from egomem_ros.networks.settings import NetworkSettings
from egomem_ros.records import Percept

REID_WEIGHTS = Path(__file__).parents[1] / "weights" / "reid.safetensors"


@cache
def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def makers(settings: NetworkSettings) -> dict[str, str]:
    """Returns an entry for each field of `Descriptor`, in their order."""
    return {
        "feature": f"{settings.descriptor_model} on {settings.crop_size}-pixel crops",
        "colour": "Lab histograms",
        "reid": f"re-identification weights {_checksum(REID_WEIGHTS):08x}",
    }


def described_by(settings: NetworkSettings) -> str:
    return ", ".join(makers(settings).values())


def describers_differ(percept: Percept, ours: str) -> str:
    """Returns why a percept's descriptors cannot be compared with the memory's; nothing if they can."""
    if percept.described_by in ("", ours):
        return ""
    return f"perception uses {percept.described_by}, and the memory {ours}; give both one setting and one release"

"""Says in one line which of the package's extras a command lacks, before the command has spent any time."""

import ctypes.util
import os
from importlib.util import find_spec

from egomem_ros.errors import EgomemError

EXTRAS = {"matplotlib": "lab", "mujoco": "lab", "psutil": "lab", "sklearn": "lab", "timm": "lab", "torchvision": "lab"}
EXTRAS |= {"trackers": "bytetrack", "mcp": "mcp"}


def lacking(*modules: str) -> str | None:
    """Returns what to tell the user, or None if every module can be used."""
    for module in modules:
        if not find_spec(module):
            extra = EXTRAS[module]
            return f"needs {module}, from the `{extra}` extra: run pip install '.[{extra}]' in the checkout"
    draws_in_software = "mujoco" in modules and os.environ.get("MUJOCO_GL", "osmesa") == "osmesa"
    if draws_in_software and not ctypes.util.find_library("OSMesa"):
        return "needs OSMesa to render: run apt-get install libosmesa6, or set MUJOCO_GL=egl on a GPU"
    return None


def require(*modules: str) -> None:
    if advice := lacking(*modules):
        raise EgomemError(f"this {advice}")

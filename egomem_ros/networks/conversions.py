"""The cache of networks that have been converted to ONNX.

A conversion is named KEY-CHECKSUM.onnx. Each install notes which one it uses for a network, and a conversion that no
install has a note for is removed. So an upgrade replaces its own, and leaves those of another install alone.
"""

import hashlib
import importlib.util
import os
import re
import shutil
import time
import zlib
from contextlib import suppress
from pathlib import Path

UNUSED_SECONDS = 90 * 86400  # after which an install is taken to be gone
_IMPORT = re.compile(r"^\s*from (egomem_ros[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "egomem" / "networks"


def sources(module: str) -> list[Path]:
    """Returns the file of a module, and those of all of ours that it imports, directly or not."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    root, found = Path(__file__).parents[2], [Path(spec.origin)]
    for file in found:
        for parent, names in _IMPORT.findall(file.read_text("utf-8")):
            place = root / parent.replace(".", "/")
            files = place.with_suffix(".py"), *(place / f"{name}.py" for name in re.findall(r"\w+", names))
            found += [each for each in files if each.is_file() and each not in found]
    return found


def checksum(file: Path) -> str:
    value = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 18):
            value = zlib.crc32(block, value)
    return f"{value:08x}"


def intact(key: str) -> Path | None:
    """A flipped bit among the weights would load without a word, so the whole file is checked."""
    for file in folder().glob(f"{key}-*.onnx"):
        with suppress(OSError):
            if file.stem == f"{key}-{checksum(file)}":
                return file
            file.unlink()
    return None


def claim(network: str, key: str) -> None:
    """Notes that this install uses a conversion, and removes those that none does. The cache may be read-only."""
    note = folder() / f"{hashlib.sha256(f'{__file__} {network}'.encode()).hexdigest()[:24]}.used"
    with suppress(OSError):
        folder().mkdir(parents=True, exist_ok=True)
        (draft := note.with_suffix(f".{os.getpid()}")).write_text(key)
        draft.replace(note)
        # Beside the folder lie the conversions of earlier releases.
        for each in (*folder().iterdir(), *folder().parent.glob("*.onnx")):
            if time.time() - each.stat().st_mtime > UNUSED_SECONDS and not each.match("networks/*.onnx"):
                shutil.rmtree(each) if each.is_dir() else each.unlink()
        files = list(folder().glob("*.onnx"))  # first, as a note is written before its conversion
        used = {each.read_text() for each in folder().glob("*.used")}
        for file in files:
            if file.name.partition("-")[0] not in used:
                file.unlink()

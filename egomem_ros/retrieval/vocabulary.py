"""The kinds of things that a view is weighed between: those of `vocabulary.txt`, and the user's."""

import re
from pathlib import Path
from typing import NamedTuple

from egomem_ros.settings import SettingsError, expand_home
from egomem_ros.views.words import is_plain

SHIPPED = Path(__file__).with_name("vocabulary.txt")
MAX_BYTES, MAX_NAMES, MAX_NAME_LENGTH = 1_000_000, 5000, 100


class Kind(NamedTuple):
    name: str  # what the text model reads
    label: str  # what a thing is called when the model is sure of this name; may be empty
    general: str  # and when it is sure only of the line that the name stands in
    size: float  # metres along its longest side, or 0 if it comes in any size
    broad: str = ""  # what it is called when the model is sure only of several lines together


def read_vocabulary(file: str) -> list[Kind]:
    """Returns the shipped kinds and those of a file, if one is named. Of two with one name, the user's counts."""
    kinds = _kinds(SHIPPED) + (_kinds(expand_home(file)) if file else [])
    return list({kind.name.lower(): kind for kind in kinds}.values())


def _kinds(path: Path) -> list[Kind]:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise SettingsError(f"vocabulary: {path} is over the limit of {MAX_BYTES} bytes")
        lines = content.decode("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise SettingsError(f"vocabulary: cannot read {path}: {reason}") from None
    kinds = []
    for number, line in enumerate(lines, 1):
        if not line.lstrip().startswith("#"):
            kinds += (found := _line(" ".join(line.split())))
            names = [name for kind in found for name in (kind.name, kind.broad)]
            if any(len(name) > MAX_NAME_LENGTH or not is_plain(name) for name in names):
                limit = f"at most {MAX_NAME_LENGTH} characters of plain text"
                raise SettingsError(f"vocabulary: each name must be {limit}, and one on line {number} of {path} is not")
    if len(kinds) > MAX_NAMES:
        raise SettingsError(f"vocabulary: {path} has {len(kinds)} names, over the limit of {MAX_NAMES}")
    return kinds


def _line(line: str) -> list[Kind]:
    broad, line = (part.strip() for part in (line.split(" > ", 1) if " > " in line else ("", line)))
    head, rest = line.split(":", 1) if ":" in line else ("", line)
    general, size = _sized(head)
    kinds = [Kind(general, general, general, size)]
    for name, size in map(_sized, rest.split(",")):
        if name.startswith("(") and name.endswith(")"):
            kinds.append(Kind(name[1:-1].strip(), general, general, size))
        else:
            kinds.append(Kind(name, name, general or name, size))
    return [kind._replace(broad=broad) for kind in kinds if kind.name]


def _sized(entry: str) -> tuple[str, float]:
    found = re.fullmatch(r"(.*)~ ?(\d{1,4}(?:\.\d+)?)(?: ?cm)?", entry.strip())
    return (found[1].strip(), float(found[2]) / 100) if found else (entry.strip(), 0.0)

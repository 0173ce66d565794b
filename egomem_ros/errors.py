"""The root of the errors that a user can cause and cure, and one line for any error."""

import re

# Native libraries have no error of their own for this.
_NO_RAM = re.compile(
    r"bad.?alloc|out of memory|(in)?sufficient memory|(can.?t|cannot|failed to|unable to) (allocate|map segment)"
    r"|can't start new thread|pthread_create failed",
    re.IGNORECASE,
)


class EgomemError(Exception):
    """Its message is one line that names the cause; commands and nodes show it without a traceback."""


def lacks_ram(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_NO_RAM.search(str(error)))


def is_expected(error: BaseException) -> bool:
    """Any other error is a fault of ours."""
    return isinstance(error, EgomemError | OSError) or lacks_ram(error)


def explain(error: BaseException) -> str:
    text = " ".join(str(error).split())
    if isinstance(error, EgomemError):
        return str(error)
    if lacks_ram(error):
        return f"there is too little RAM ({sign[0] if (sign := _NO_RAM.search(text)) else type(error).__name__})"
    return text if is_expected(error) else f"internal error: {error!r:.300}"

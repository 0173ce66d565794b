"""Settings of the memory."""

from dataclasses import dataclass

from egomem_ros.setting import setting


@dataclass(frozen=True)
class MemorySettings:
    memory: str = setting("~/.local/share/egomem/memory.db", "The memory file.")

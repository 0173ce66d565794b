"""Reads a process's peak RAM. `getrusage` would count that of the process which started it."""

import re
from pathlib import Path


def peak_ram_mb(pid: int | str = "self") -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000

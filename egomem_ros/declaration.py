"""Declares one setting. ROS parameters, YAML files, flags and the reference page all follow from the declaration."""

import math
from dataclasses import dataclass, field
from typing import TypeVar

Value = TypeVar("Value", bool, int, float, str)

CROPS_ONLY = "Send and keep crops of objects, and no frames or surroundings. Those stored earlier are erased."


@dataclass(frozen=True)
class Rule:
    help: str
    low: float
    high: float
    choices: tuple[str, ...]


def setting(
    default: Value, help: str, *, low: float = -math.inf, high: float = math.inf, choices: tuple[str, ...] = ()
) -> Value:
    """Returns a dataclass field. Groups that declare the same name share one setting."""
    return field(default=default, metadata={"rule": Rule(help, low, high, choices)})

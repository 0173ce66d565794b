"""The settings as ROS parameters."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from egomem_ros.settings import Settings, declared, load_settings, typed_pairs

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")

Flags = Mapping[str, object]  # settings from a command line, which go before the parameters


def read_settings(node: Node, flags: Flags) -> Settings:
    """Returns the settings in a node's parameters, among which may be `preset` and `config`, a list of files."""
    given: dict[str, Any] = {
        name: parameter.value for name, parameter in node._parameter_overrides.items() if not name.startswith(_OF_ROS)
    }
    given |= _as_typed(given, sys.argv) | dict(flags)
    files = given.pop("config", "")
    files = files.split(os.pathsep) if isinstance(files, str) else files
    remapped = {name: topic for name, topic in _remapped_topics(node) if not given.get(name)}
    return load_settings(filter(None, files), **given | remapped)


def _as_typed(given: Mapping[str, Any], words: Sequence[str]) -> dict[str, str]:
    """ROS reads parameters as YAML, and so makes a number of `map_id:=010`. Returns such texts as they were typed."""
    typed: list[tuple[str, Any]] = []
    for option, word in pairwise(words):
        if option == "--params-file":
            typed += typed_pairs(Path(word))
        elif option in ("-p", "--param"):
            name, _, text = word.partition(":=")
            typed.append((name.rpartition(":")[2], text))
    texts = {item.name for item in declared() if isinstance(item.default, str)}
    return {name: text for name, text in typed if name in texts and isinstance(given.get(name), int | float)}


def _remapped_topics(node: Node) -> Iterator[tuple[str, str]]:
    """Lets `-r colour:=/topic` stand for `colour_topic:=/topic`, and so for each topic setting."""
    for setting in (item.name for item in declared() if item.name.endswith("_topic")):
        name = setting.removesuffix("_topic")
        if (topic := node.resolve_topic_name(name)) != node.resolve_topic_name(name, only_expand=True):
            yield setting, topic


def declare_settings(node: Node, settings: Settings, groups: Sequence[str]) -> None:
    """Shows the settings in force to `ros2 param`."""
    for item in declared():
        if set(item.groups) & set(groups):
            value = getattr(getattr(settings, item.group), item.name)
            descriptor = ParameterDescriptor(
                description=item.rule.help, additional_constraints=", ".join(item.rule.choices), read_only=True
            )
            node.declare_parameter(item.name, value, descriptor, ignore_override=True)

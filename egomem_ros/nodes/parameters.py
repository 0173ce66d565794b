"""The settings as ROS parameters."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from egomem_ros.settings import Settings, declared, load_settings

_OF_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")

Flags = Mapping[str, object]  # settings from a command line, which go before the parameters


def read_settings(node: Node, flags: Flags) -> Settings:
    """Returns the settings in a node's parameters, among which may be `preset` and `config`, a list of files."""
    given: dict[str, Any] = {
        name: parameter.value for name, parameter in node._parameter_overrides.items() if not name.startswith(_OF_ROS)
    } | dict(flags)
    files = given.pop("config", "")
    files = files.split(os.pathsep) if isinstance(files, str) else files
    remapped = {name: topic for name, topic in _remapped_topics(node) if not given.get(name)}
    return load_settings(filter(None, files), **given | remapped)


def _remapped_topics(node: Node) -> Iterator[tuple[str, str]]:
    """Lets `-r colour:=/topic` stand for `colour_topic:=/topic`, and so for each topic setting."""
    for setting in (item.name for item in declared() if item.name.endswith("_topic")):
        name = setting.removesuffix("_topic")
        if (topic := node.resolve_topic_name(name)) != node.resolve_topic_name(name, only_expand=True):
            yield setting, topic


def declare_settings(node: Node, settings: Settings, groups: Sequence[str]) -> None:
    """Shows the settings in force to `ros2 param`."""
    for item in declared():
        if item.group in groups:
            value = getattr(getattr(settings, item.group), item.name)
            descriptor = ParameterDescriptor(
                description=item.rule.help, additional_constraints=", ".join(item.rule.choices), read_only=True
            )
            node.declare_parameter(item.name, value, descriptor, ignore_override=True)

"""What the launch file starts, kept here so that it can be run and tested without `launch`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from egomem_ros.declaration import Rule
from egomem_ros.nodes.errors import NodeError
from egomem_ros.outputs import new_memory
from egomem_ros.settings import PRESETS, Declared, declared, expand_home, given_values, load_settings

STAGES = ("perception", "tracker", "memory")
_OWN = {
    "nodes": f"Which of {','.join(STAGES)} run on this host. Default: all.",
    "camera": "Added to the perception node's name, to tell several cameras apart.",
    "namespace": "The namespace of the nodes, their topics and their services.",
    "use_sim_time": "Take the time from /clock. Default: false.",
    "config": f"A device's name or a YAML file of settings; several are joined by `{os.pathsep}`.",
    "preset": f"A named set of settings: {', '.join(PRESETS)}.",
}
_CLOCK = Declared(("nodes",), "use_sim_time", False, Rule("", 0, 1, ()))


def arguments() -> dict[str, str]:
    """Returns the name and the description of each launch argument. One left empty has its default."""
    return _OWN | {item.name: f"{item.rule.help} Default: {item.default!r}." for item in declared()}


def plan(values: Mapping[str, str], command_line: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Returns the options of a `launch_ros` Node for each node. Bad settings are refused before any has started."""
    given = {name: values[name] for name in arguments() if values.get(name)}
    stages = [stage.strip().removesuffix("_node") for stage in given.pop("nodes", ",".join(STAGES)).split(",")]
    if not set(stages) <= set(STAGES):
        raise NodeError(f"nodes must list some of {','.join(STAGES)}, not {values['nodes']!r}")
    camera, namespace = given.pop("camera", ""), given.pop("namespace", "")
    clock = {_CLOCK.name: _CLOCK.parse(given.pop(_CLOCK.name))} if _CLOCK.name in given else {}
    load_settings(
        _files(given), **{name: value for name, value in given.items() if name != "config"} | _unknown(command_line)
    )
    return [
        {
            "executable": f"{stage}_node",
            "name": f"{stage}_node_{camera}" if camera and stage == "perception" else f"{stage}_node",
            "namespace": namespace or None,
            "parameters": given | clock,
            "output": "screen",
            "sigterm_timeout": "15",  # seconds in which the nodes hand on their last results after Ctrl-C
        }
        for stage in STAGES
        if stage in stages
    ]


def replay_memory(values: Mapping[str, str]) -> str:
    """Returns the memory that the arguments name, or else a new one: a replay must not write into the robot's own."""
    named = values.get("memory") or given_values(_files(values), {}).get("memory")
    return named or str(new_memory(expand_home(values["bag"])))


def _files(values: Mapping[str, str]) -> list[str]:
    return list(filter(None, values.get("config", "").split(os.pathsep)))


def _unknown(command_line: Sequence[str]) -> dict[str, str]:
    """`ros2 launch` ignores a misspelt argument. Under another package's launch file, it may be that file's own."""
    if not any(Path(word).name in ("egomem.launch.py", "replay.launch.py") for word in command_line):
        return {}
    pairs = (word.split(":=", 1) for word in command_line if ":=" in word)
    return {name: value for name, value in pairs if name not in (*arguments(), "bag", "rate")}

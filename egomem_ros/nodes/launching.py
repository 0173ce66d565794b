"""What the launch file starts, kept here so that it can be run and tested without `launch`."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from egomem_ros.nodes.errors import NodeError
from egomem_ros.settings import PRESETS, declared, load_settings

STAGES = ("perception", "tracker", "memory")
_OWN = {
    "nodes": f"Which of {','.join(STAGES)} run on this host. Default: all.",
    "camera": "Added to the perception node's name, to tell several cameras apart.",
    "namespace": "The namespace of the nodes, their topics and their services.",
    "use_sim_time": "Take the time from /clock. Default: false.",
    "config": f"A device's name or a YAML file of settings; several are joined by `{os.pathsep}`.",
    "preset": f"A named set of settings: {', '.join(PRESETS)}.",
}


def arguments() -> dict[str, str]:
    """Returns the name and the description of each launch argument. One left empty has its default."""
    return _OWN | {item.name: f"{item.rule.help} Default: {item.default!r}." for item in declared()}


def plan(values: Mapping[str, str]) -> list[dict[str, Any]]:
    """Returns the options of a `launch_ros` Node for each node. Bad settings are refused before any has started."""
    given = {name: values[name] for name in arguments() if values.get(name)}
    stages = [stage.strip().removesuffix("_node") for stage in given.pop("nodes", ",".join(STAGES)).split(",")]
    if not set(stages) <= set(STAGES):
        raise NodeError(f"nodes must list some of {','.join(STAGES)}, not {values['nodes']!r}")
    camera, namespace = given.pop("camera", ""), given.pop("namespace", "")
    clock = {"use_sim_time": given.pop("use_sim_time").lower() in ("true", "1")} if "use_sim_time" in given else {}
    files = [Path(file) for file in given.get("config", "").split(os.pathsep) if file]
    load_settings(files, **{name: value for name, value in given.items() if name != "config"})
    return [
        {
            "executable": f"{stage}_node",
            "name": f"{stage}_node_{camera}" if camera and stage == "perception" else f"{stage}_node",
            "namespace": namespace or None,
            "parameters": [given | clock],
            "output": "screen",
            "sigterm_timeout": "15",  # seconds in which the nodes hand on their last results after Ctrl-C
        }
        for stage in STAGES
        if stage in stages
    ]

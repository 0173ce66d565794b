"""All settings, from defaults, a preset, YAML files and single values, in rising order of precedence."""

import dataclasses
import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from egomem_ros.declaration import Rule
from egomem_ros.errors import EgomemError
from egomem_ros.nodes.settings import NodeSettings
from egomem_ros.perception.settings import PerceptionSettings
from egomem_ros.sensors.settings import NO_TOPIC, SensorSettings
from egomem_ros.store.settings import MemorySettings
from egomem_ros.tracking.settings import TrackerSettings

_AS_PUBLISHED = {"every_frame": True, "runtime": "torch", "precision": "fp32", "crop_size": 224}
_WHAREFORMER = {"assigner": "whareformer", "shortlist": 0, "max_clusters": 0}
_ESOM = {"view_policy": "mr1", "retrieval": "siamese"}
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "baseline": {**_AS_PUBLISHED, "discoverer": "detector", "assigner": "lmk"},
    "paper": {**_AS_PUBLISHED, **_WHAREFORMER, **_ESOM},
    "gpu": {"key_frame_gap": 0.0, "key_frame_timeout": 0.0, "discovery_delay": 0.0},
}
TRUTHS = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}
_NODE_PARAMETERS = {"use_sim_time"}  # ROS's own, which a parameter file may hold beside ours


class SettingsError(EgomemError):
    pass


@dataclass(frozen=True)
class Settings:
    sensors: SensorSettings = SensorSettings()
    perception: PerceptionSettings = PerceptionSettings()
    tracker: TrackerSettings = TrackerSettings()
    memory: MemorySettings = MemorySettings()
    nodes: NodeSettings = NodeSettings()


@dataclass(frozen=True)
class Declared:
    groups: tuple[str, ...]
    name: str
    default: Any
    rule: Rule

    @property
    def group(self) -> str:
        """The group that it is listed under."""
        return self.groups[-1]

    def parse(self, value: object) -> Any:
        """Returns `value`, given as text or as a number, in this setting's type."""
        kind, text = type(self.default), str(value)
        try:
            parsed = TRUTHS[text.strip().lower()] if kind is bool else text if kind is str else float(text)
            if isinstance(value, (list, dict)) or (kind is int and not float(parsed).is_integer()):
                raise ValueError
        except (KeyError, ValueError):
            wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
            raise SettingsError(f"{self.name} must be {wanted}, not {value!r}") from None
        if self.rule.choices and (parsed := text.lower()) not in self.rule.choices:
            raise SettingsError(f"{self.name} must be one of {', '.join(self.rule.choices)}, not {value!r}")
        if isinstance(parsed, float) and not self.rule.low <= parsed <= self.rule.high:
            raise SettingsError(f"{self.name} must be from {self.rule.low:g} to {self.rule.high:g}, not {value}")
        return kind(parsed)


def declared() -> Iterator[Declared]:
    found: dict[str, Declared] = {}
    for group in dataclasses.fields(Settings):
        for item in dataclasses.fields(getattr(Settings, group.name)):
            groups = found.pop(item.name).groups if item.name in found else ()
            found[item.name] = Declared((*groups, group.name), item.name, item.default, item.metadata["rule"])
    return iter(found.values())


def expand_home(path: Path | str) -> Path:
    """A shell leaves the `~` of a launch argument, as in `config:=~/robot.yaml`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises for a name such as `~old.yaml`)


def read_config(file: Path | str) -> dict[str, Any]:
    """Returns the values in a YAML file: plain `name: value` pairs, or a ROS parameter file.

    A bare name, such as `realsense`, stands for the file of that name that comes with the package.
    """
    path = expand_home(file)
    if not path.is_file() and (shipped := Path(__file__).parent / "config" / f"{path}.yaml").is_file():
        path = shipped
    known, values = {item.name: item for item in declared()}, dict[str, Any]()
    for name, text in typed_pairs(path):
        if text is not None and name not in _NODE_PARAMETERS:
            value = known[name].parse(text) if name in known else text
            if values.setdefault(name, value) != value:
                raise SettingsError(f"{path} sets {name} to both {values[name]!r} and {value!r}")
    return values


def typed_pairs(path: Path) -> list[tuple[str, Any]]:
    """Returns the innermost names in a YAML file, each with its value as the text that was typed."""
    try:
        tree = yaml.load(path.read_bytes(), _AsTyped)
    except (OSError, yaml.YAMLError) as error:
        raise SettingsError(f"cannot read {path}: {' '.join(str(error).split())}") from None
    if not isinstance(tree, dict | None):
        raise SettingsError(f"{path} must hold `name: value` lines")
    return list(_leaves(tree or {}, {item.name for item in declared()}))


class _AsTyped(yaml.SafeLoader):
    """YAML would make 8 of `010` and True of `on`, and let the last of two equal keys win."""

    yaml_constructors = {"tag:yaml.org,2002:null": lambda *_: None}  # noqa: RUF012

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        lines: dict[str, int] = {}
        for key, _ in node.value:
            name, line = str(key.value), key.start_mark.line + 1
            if name in lines:
                raise yaml.YAMLError(f"{name} is repeated, on lines {lines[name]} and {line}")
            lines[name] = line
        return node


def _leaves(tree: Mapping[Any, Any], settings: set[str]) -> Iterator[tuple[str, Any]]:
    for name, value in tree.items():
        is_section = isinstance(value, dict) and (name not in settings or hasattr(Settings, name))
        yield from _leaves(value, settings) if is_section else [(str(name), value)]


def given_values(files: Iterable[Path | str], values: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what the user has set, without presets and defaults."""
    return {name: value for file in files for name, value in read_config(file).items()} | dict(values)


def load_settings(files: Iterable[Path | str] = (), **values: Any) -> Settings:
    """Returns checked settings. `preset` may stand among the values or in a file."""
    given = given_values(files, values)
    if text_model := os.environ.get("EGOMEM_TEXT_MODEL"):
        given.setdefault("text_model", text_model)
    preset = str(given.pop("preset", "default"))
    if preset not in PRESETS:
        raise SettingsError(f"preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    if given.get("detections_topic", "") not in ("", NO_TOPIC):
        given.setdefault("discoverer", "topic")
    known = {item.name: item for item in declared()}
    groups: dict[str, dict[str, Any]] = {item.group: {} for item in known.values()}
    for name, value in (PRESETS[preset] | given).items():
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise SettingsError(f"there is no setting {name!r}" + (f"; did you mean {close[0]}?" if close else ""))
        for group in known[name].groups:
            groups[group][name] = known[name].parse(value)
    return Settings(**{name: dataclasses.replace(getattr(Settings, name), **set_) for name, set_ in groups.items()})


def check_detections(settings: Settings) -> None:
    """For frames that come from topics. A program that builds its own frames puts the detections in them."""
    if settings.perception.discoverer == "topic" and settings.sensors.detections_topic in ("", NO_TOPIC):
        raise SettingsError("discoverer is topic, so nothing would be found without a detections_topic")

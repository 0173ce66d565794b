"""Prints docs/settings.md from the settings' declarations."""

import itertools
import math

from egomem_ros.settings import PRESETS, Declared, declared

INTRODUCTION = """\
# Settings

Each setting has one name everywhere. An unknown name or a value out of range is an error.

| Where | Example |
| --- | --- |
| Launch argument | `ros2 launch egomem_ros egomem.launch.py fixed_camera:=true` |
| Flag | `egomem replay BAG --fixed-camera` |
| YAML file, plain or in ROS's parameter layout | `egomem replay BAG --config my.yaml` |
| Python | `load_settings(fixed_camera=True)` |

A single value overrides a file, and a file overrides the preset. In a file, a repeated key is an error, and text
stays as it was typed: `map_id: 010` is not the number 8.
`python tools/settings_page.py > docs/settings.md` writes this page.
"""


def shown(value: object) -> str:
    return "empty" if value == "" else f"`{str(value).lower() if isinstance(value, bool) else value}`"


def row(item: Declared) -> str:
    rule = item.rule
    bounds = f"{rule.low:g} to {rule.high:g}" if math.isfinite(rule.low) or math.isfinite(rule.high) else ""
    return f"| `{item.name}` | {shown(item.default)} | {', '.join(map(shown, rule.choices)) or bounds} | {rule.help} |"


def main() -> None:
    print(INTRODUCTION)
    print("## Presets\n\n| `preset` | Sets |\n| --- | --- |")
    for name, values in PRESETS.items():
        print(f"| `{name}` | {', '.join(f'`{key}` {shown(value)}' for key, value in values.items()) or 'nothing'} |")
    for group, items in itertools.groupby(declared(), lambda item: item.group):
        print(f"\n## {group.capitalize()}\n\n| Name | Default | Values | Meaning |\n| --- | --- | --- | --- |")
        print("\n".join(map(row, items)))


if __name__ == "__main__":
    main()

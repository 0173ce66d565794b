"""The settings as command-line flags."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from egomem_ros.settings import PRESETS, TRUTHS, Settings, declared, load_settings


def add_settings(parser: argparse.ArgumentParser, *groups: str) -> None:
    """Adds `--preset`, `--config` and a flag for each setting of the groups, or of all groups when none is named."""
    parser.add_argument("--preset", choices=PRESETS, default=argparse.SUPPRESS, help="a named set of settings")
    add_config(parser)
    for group in groups or dict.fromkeys(item.group for item in declared()):
        section = parser.add_argument_group(f"{group} settings")
        for item in (item for item in declared() if item.group == group):
            switch = isinstance(item.default, bool)
            section.add_argument(
                _flag(item.name),
                default=argparse.SUPPRESS,
                nargs="?" if switch else None,
                const="true" if switch else None,
                metavar="|".join(item.rule.choices) or type(item.default).__name__.upper(),
                help=f"{item.rule.help} Default: {item.default!r}.".replace("%", "%%"),
            )


def add_config(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, action="append", default=[], metavar="YAML", help="a file of settings")


def add_memory_file(parser: argparse.ArgumentParser, help: str = "the memory, if it is not the default one") -> None:
    parser.add_argument("--memory", metavar="FILE", default=argparse.SUPPRESS, help=help)
    add_config(parser)


def close_switches(words: Sequence[str]) -> list[str]:
    """A switch takes a value, as in `--drop-frames false`, but the next word in `--fixed-camera BAG` is none."""
    switches = {_flag(item.name) for item in declared() if isinstance(item.default, bool)}
    return [
        f"{word}=true" if word in switches and following.lower() not in TRUTHS else word
        for word, following in zip(words, [*words[1:], ""])
    ]


def as_flags(files: Sequence[Path], values: Mapping[str, object]) -> list[str]:
    """Returns the words that give these settings to another command."""
    return [*(f"--config={file}" for file in files), *(f"{_flag(name)}={value}" for name, value in values.items())]


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def given_settings(args: argparse.Namespace) -> dict[str, object]:
    """Returns the settings that stand on the command line itself."""
    names = {"preset", *(item.name for item in declared())}
    return {name: value for name, value in vars(args).items() if name in names}


def settings_from(args: argparse.Namespace) -> Settings:
    return load_settings(args.config, **given_settings(args))


def add_workers(parser: argparse.ArgumentParser) -> None:
    """Adds the flags that `batch.spread` and `batch.resume` take."""
    parser.add_argument("--workers", type=int, default=0, metavar="N", help="jobs at once (default: as many as fit)")
    parser.add_argument("--ray", default="", metavar="ADDRESS", help="run the jobs on this Ray cluster")

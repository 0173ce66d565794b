"""Finds the module of a command, and imports that one alone, so that each command starts quickly.

A command's module has `add_arguments(parser)` and `run(args)`, which returns the exit status or None.
"""

import argparse
import importlib
import io
import logging
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from egomem_ros import __version__
from egomem_ros.errors import explain, is_expected

COMMANDS = {
    "replay": ("cli.replay", "remember bags or videos, without ROS"),
    "find": ("cli.find", "ask where an object is"),
    "list": ("cli.list", "list the remembered objects"),
    "history": ("cli.history", "show an object's moves"),
    "changes": ("cli.changes", "show what has appeared, moved or gone missing"),
    "name": ("cli.name", "give an object a name"),
    "enrol": ("cli.enrol", "name a thing by its photos, before it has been seen"),
    "area": ("cli.area", "name a part of the map, or list the areas"),
    "merge": ("cli.merge", "say that two objects are one thing"),
    "part": ("cli.part", "undo a wrong link between two places of an object"),
    "ignore": ("cli.ignore", "leave junk out of answers, without erasing it"),
    "picked-up": ("cli.picked_up", "say that an object is in a hand"),
    "put-down": ("cli.put_down", "say where an object has been put"),
    "forget": ("cli.forget", "erase an object and its pictures"),
    "report": ("cli.report", "write the memory as one HTML page"),
    "serve": ("cli.serve", "show the memory as a live page, to search, name and correct"),
    "backup": ("cli.backup", "copy the memory, also while it is being written"),
    "restore": ("cli.restore", "put a backup in the memory's place"),
    "mcp": ("cli.mcp", "serve the memory to an agent, by the Model Context Protocol"),
    "probe": ("cli.probe", "check the inputs in a bag or on the live topics"),
    "play": ("cli.play", "publish a bag on ROS topics"),
    "run": ("cli.run", "run the three nodes in one process"),
    "train discovery": ("lab.commands.train_discovery", "rebuild the discoverer's weights"),
    "train outlines": ("lab.commands.train_outlines", "rebuild the weights that redraw the masks of narrow things"),
    "train people": ("lab.commands.train_people", "rebuild the weights of the map of people"),
    "train fingerprint": ("lab.commands.train_reid", "rebuild the re-identification network's weights"),
    "train tracker": ("lab.commands.train_tracker", "rebuild the assigners' weights"),
    "train retrieval": ("lab.commands.train_retrieval", "rebuild the retrieval and relevance weights"),
    "import scans": ("lab.commands.import_scans", "turn YCB and Google scans into the simulator's"),
    "bench real": ("lab.commands.bench_real", "measure the whole product on real recordings"),
    "bench discovery": ("lab.commands.bench_discovery", "measure discovery on cluttered frames"),
    "bench people": ("lab.commands.bench_people", "measure the map of people on annotated photos"),
    "bench osnom": ("lab.commands.bench_osnom", "measure tracking: mPCL and IDF1"),
    "bench vq2d": ("lab.commands.bench_vq2d", "measure visual queries: tAP, stAP and Success"),
    "bench goals": ("lab.commands.bench_goals", "measure the goals for a robot's base in simulated rooms"),
    "bench text": ("lab.commands.bench_text", "measure search by text on simulated things, and fit its score"),
    "bench errands": (
        "lab.commands.bench_errands",
        "ask for things by their words after a simulated week",
    ),
    "bench speed": ("lab.commands.bench_speed", "measure speed, RAM and storage beside the baseline"),
    "bench live": ("lab.commands.bench_live", "measure the nodes and their services over DDS"),
    "bench week": ("lab.commands.bench_week", "run a simulated week at home, and score each day"),
    "bench soak": ("lab.commands.bench_soak", "run a working day through the tracker and the memory"),
}


def _overview() -> argparse.ArgumentParser:
    listing = "\n".join(f"  {name:19}{summary}" for name, (_, summary) in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="egomem",
        usage="egomem COMMAND [options]",
        description=f"A memory of where things are.\n\ncommands:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    name = next((name for name in COMMANDS if name.split() == words[: len(name.split())]), None)
    if name is None:
        overview = _overview()
        overview.parse_known_args(words)
        overview.print_help(sys.stderr)
        return 2
    module, summary = COMMANDS[name]
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may have letters that the locale lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="egomem: %(message)s")
    if sys.stderr.isatty():  # a person is told why the first start is slow
        logging.getLogger("egomem_ros.networks.runtime").setLevel(logging.INFO)
    try:
        from egomem_ros.cli.options import close_switches

        command = importlib.import_module(f"egomem_ros.{module}")
        parser = argparse.ArgumentParser(prog=f"egomem {name}", description=summary, allow_abbrev=False)
        command.add_arguments(parser)
        parser._negative_number_matcher = re.compile(r"-\.?\d")  # argparse would take -1e-3 for an option
        with _ended_cleanly():
            return command.run(parser.parse_args(close_switches(words[len(name.split()) :]))) or 0
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except ModuleNotFoundError as error:
        print(f"egomem: this needs {error.name}, which is not installed; see docs/install.md", file=sys.stderr)
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if os.environ.get("EGOMEM_TRACEBACK"):
            raise
        hint = "" if is_expected(error) else " (EGOMEM_TRACEBACK=1 shows where)"
        print(f"egomem: {explain(error)}{hint}", file=sys.stderr)
    return 1


@contextmanager
def _ended_cleanly() -> Iterator[None]:
    """Lets `kill` and a closed terminal end a command as Ctrl-C does, so that it closes its files."""

    def stop(number: int, _: object) -> None:
        for each in before:
            signal.signal(each, signal.SIG_IGN)  # a second signal must not cut the closing short
        raise SystemExit(128 + number)

    heeded = (each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN)  # nohup
    before = {each: signal.signal(each, stop) for each in heeded}
    try:
        yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)

import pkgutil
import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from safetensors import safe_open

from egomem_ros.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_python_examples_run(tmp_path):
    (tmp_path / "demo").symlink_to(ROOT / "demo")
    program = "\n".join(blocks(ROOT / "docs/python.md", "python"))
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Code.FOUND" in done.stdout


RELEASED_NAMES = [
    "errors.EgomemError",
    "lab.sim.assets.Assets",
    "lab.sim.bags.write_bag",
    "lab.sim.noise.degrade_colour",
    "lab.sim.noise.degrade_depth",
    "lab.sim.stills.stills",
    "lab.sim.walks.Walk",
    "memory.finder.Finder",
    "memory.memory.Memory",
    "nodes.client.Client",
    "perception.discovery.OpenWorldDiscoverer",
    "perception.settings.PerceptionSettings",
    "pipeline.Pipeline",
    "queries.Query",
    "replay.replay",
    "sensors.assembler.Assembler",
    "sensors.recording.Recording",
    "settings.load_settings",
    "srv.FindObject",
    "tracking.assigner.Assigner",
]


@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_what_the_docs_of_a_release_import_is_still_there(name):
    assert callable(pkgutil.resolve_name(f"egomem_ros.{name}"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_that_a_page_names_exist(page):
    sources = (file for top in ("egomem_ros", "examples", "launch", "test") for file in (ROOT / top).rglob("*.py"))
    files = list(map(str, [*sources, ROOT / "setup.py"]))
    named = re.findall(r"`([\w/]+\.py)`", page.read_text())
    assert [name for name in named if not any(file.endswith(f"/{name}") for file in files)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def shown_commands():
    for page in PAGES:
        for line in "".join(blocks(page, "bash")).replace("\\\n", " ").splitlines():
            if command := re.match(r"(?:tools/in-ros |\.venv/bin/)?egomem (.*)", line):
                yield shlex.split(command[1], comments=True)


@pytest.mark.parametrize("words", shown_commands(), ids=" ".join)
def test_each_shown_command_parses(words, monkeypatch):
    (module,) = (module for name, (module, _) in COMMANDS.items() if name.split() == words[: len(name.split())])
    monkeypatch.setattr(f"egomem_ros.{module}.run", lambda args: 0)
    assert main(words) == 0


@pytest.mark.parametrize("name", ["discovery", "outlines", "people", "tracker_egomem"])
def test_the_docs_give_the_seed_and_sizes_that_a_shipped_file_records(name):
    words = safe_open(ROOT / "egomem_ros" / "weights" / f"{name}.safetensors", "np").metadata()["command"].split()
    shown = (each for each in shown_commands() if each[:2] == words[1:3])
    assert any(set(zip(words[3::2], words[4::2])) <= set(pairwise(each)) for each in shown)

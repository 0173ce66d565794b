"""The package installed away from the checkout, from a wheel and from a git URL."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from importlib.metadata import Distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from egomem_ros import __version__

ROOT = Path(__file__).parents[1]
PIP = sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"
ALONE = "--no-deps", "--no-build-isolation", "--no-index"  # the libraries are those of this environment


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def files(folder):
    names = (str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
    return {name for name in names if "__pycache__" not in name}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files as they are now, so that building leaves nothing in the checkout."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("egomem_ros", "config"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "package.xml", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = "git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for words in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*git, *words)
    return folder


@pytest.fixture(scope="module")
def from_wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(*PIP, "wheel", *ALONE, "--wheel-dir", folder, source)
    run(*PIP, "install", *ALONE, "--target", folder / "site", *folder.glob("*.whl"))
    return folder / "site"


def test_a_wheel_and_a_git_url_both_install_every_file(source, from_wheel, tmp_path):
    run(*PIP, "install", *ALONE, "--target", tmp_path, f"git+{source.as_uri()}")
    wanted = files(source / "egomem_ros") | {f"config/{name}" for name in files(source / "config")}
    assert files(from_wheel / "egomem_ros") == wanted
    assert files(tmp_path / "egomem_ros") == wanted


def test_the_wheel_has_the_version_that_the_command_prints(from_wheel):
    assert (from_wheel / f"egomem_ros-{__version__}.dist-info").is_dir()


def test_the_installed_command_replays_and_finds_with_no_network(from_wheel, tmp_path):
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(from_wheel), "HF_HUB_OFFLINE": "1"}}
    assert str(from_wheel) in run(sys.executable, "-c", "import egomem_ros; print(egomem_ros.__file__)", **options)
    egomem = ROOT / "tools" / "offline", from_wheel / "bin" / "egomem"
    (tmp_path / "start.mcap").write_bytes((ROOT / "demo" / "bag" / "bag.mcap").read_bytes()[:1_500_000])
    run(*egomem, "replay", "start.mcap", "--memory", "m.db", **options)
    photo = ROOT / "demo" / "query.jpg"
    flags = "--config", "realsense", "--match-threshold", 0, "--json"
    assert json.loads(run(*egomem, "find", "--memory", "m.db", "--image", photo, *flags, **options))["code"] == "found"


def test_no_floor_admits_a_library_that_was_built_for_numpy_1_alone(from_wheel):
    """Beside ROS, pip keeps the system's libraries. These releases are from before NumPy 2 was supported."""
    broken = {"scipy": "1.12.0", "opencv-python-headless": "4.9.0.80", "onnxruntime": "1.18.1", "matplotlib": "3.8.3"}
    broken |= {"scikit-learn": "1.4.1", "torch": "2.2.2"}
    metadata = Distribution.at(from_wheel / f"egomem_ros-{__version__}.dist-info")
    needs = [Requirement(line) for line in metadata.requires if 'extra == "test"' not in line]
    assert [need.name for need in needs if not any(part.operator == ">=" for part in need.specifier)] == []
    assert [need.name for need in needs if need.name in broken and broken[need.name] in need.specifier] == []


def test_the_workflow_finds_the_documented_commands():
    calls = re.findall(r"tools/doc-commands [^>]*", (ROOT / ".github/workflows/ci.yml").read_text())
    blocks = [run(*shlex.split(call), cwd=ROOT) for call in calls]
    assert [block.splitlines()[-1].split()[:2] for block in blocks] == [
        ["egomem", "find"],
        ["pip", "install"],
        ["ros2", "launch"],
    ]

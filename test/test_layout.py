"""The layout's import rules."""

import ast
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "egomem_ros"
ROS = re.compile(r"(rclpy|rcl_interfaces|builtin_interfaces|ament_\w+|\w+_(msgs|srvs))$")
REFERENCES = {"cv_bridge", "message_filters", "tf2_ros", "tf_transformations"}
HEAVY = {"torch", "torchvision", "timm", "transformers", "mujoco", "matplotlib", "ray"}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = [(file.relative_to(PACKAGE), name) for file in sorted(PACKAGE.rglob("*.py")) for name in imports(file)]


def offenders(is_guarded, *allowed):
    return [f"{file} imports {name}" for file, name in IMPORTS if is_guarded(name) and file.parts[0] not in allowed]


def loaded_by(*words):
    """Returns the packages that a command has imported by the time that it ends."""
    command = [sys.executable, "-X", "importtime", "-m", "egomem_ros", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return set(re.findall(r"^import time:.*\| +(\w+)", done.stderr, re.MULTILINE))


def test_only_the_nodes_import_ros():
    assert offenders(lambda name: ROS.match(name.split(".")[0]), "nodes") == []


def test_only_the_commands_import_the_lab():
    assert offenders(lambda name: name.startswith("egomem_ros.lab"), "cli", "lab") == []


def test_only_the_commands_and_the_lab_import_the_nodes():
    def is_node(name):
        return name.startswith("egomem_ros.nodes.") and not name.startswith("egomem_ros.nodes.settings")

    assert offenders(is_node, "cli", "lab", "nodes") == []


def test_imports_run_one_way():
    order = "networks", "perception", "tracking", "store", "retrieval", "memory"
    for number, folder in enumerate(order):
        higher = tuple(f"egomem_ros.{each}." for each in order[number + 1 :])
        assert [name for file, name in IMPORTS if file.parts[0] == folder and name.startswith(higher)] == []


def test_nothing_imports_the_commands():
    found = offenders(lambda name: name.startswith(("egomem_ros.cli", "egomem_ros.lab.commands")), "cli", "__main__.py")
    assert [each for each in found if not each.startswith("lab/commands/")] == []


def test_the_product_imports_none_of_the_reference_libraries():
    assert offenders(lambda name: name.split(".")[0] in REFERENCES) == []


def test_only_the_lab_imports_the_extras():
    assert offenders(lambda name: name.split(".")[0] in {"mujoco", "matplotlib", "timm", "torchvision"}, "lab") == []


def test_package_xml_names_each_ros_package_that_is_imported():
    declared = {item.text for item in ElementTree.parse(ROOT / "package.xml").getroot() if item.tag.endswith("depend")}
    assert {top for _, name in IMPORTS if ROS.match(top := name.split(".")[0])} <= declared


@pytest.mark.parametrize("words", [["--help"], ["probe", ROOT / "demo" / "bag"]], ids=["help", "probe"])
def test_light_commands_load_no_model_library(words):
    assert loaded_by(*words) & (HEAVY | {"onnxruntime"}) == set()


def test_the_default_path_loads_no_heavy_library(tmp_path):
    memory = "--memory", tmp_path / "memory.db"
    (tmp_path / "start.mcap").write_bytes(next((ROOT / "demo" / "bag").glob("*.mcap")).read_bytes()[:1_500_000])
    replayed = loaded_by("replay", tmp_path / "start.mcap", *memory, "--device", "cpu")
    assert "onnxruntime" in replayed
    assert replayed & (HEAVY | {"rclpy"}) == set()
    assert loaded_by("list", *memory) & (HEAVY | {"onnxruntime"}) == set()
    if "torch" in loaded_by("find", "--image", ROOT / "demo" / "query.jpg", *memory):
        import torch

        assert torch.cuda.is_available()

"""The installed nodes as processes, and a camera for them. Each test has a namespace of its own."""

import importlib.util
import os

import pytest

os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
HAS_ROS = bool(importlib.util.find_spec("rclpy") and importlib.util.find_spec("egomem_ros.srv"))


class WithoutRos(pytest.Module):
    def collect(self):
        pytest.skip("needs ROS and the built messages: use `make test` or tools/in-ros")


def pytest_pycollect_makemodule(module_path, parent):
    return None if HAS_ROS else WithoutRos.from_parent(parent, path=module_path)


@pytest.fixture(scope="session", autouse=True)
def loopback():
    from egomem_ros.nodes.tools.local import keep_to_this_machine

    keep_to_this_machine()


@pytest.fixture
def rig(tmp_path):
    from nodes.rig import Rig

    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture(scope="session")
def scene():
    from nodes.scene import Scene

    return Scene()


@pytest.fixture(scope="session")
def expected(scene, tmp_path_factory):
    """The objects that a replay of the whole scene gives."""
    from nodes.rig import DETECTED, replayed

    folder = tmp_path_factory.mktemp("replay")
    return replayed(scene.write(folder / "bag", scene.records), folder, **DETECTED)

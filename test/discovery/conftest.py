from dataclasses import replace

import cv2
import numpy as np
import pytest

from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.noise import degrade_colour
from egomem_ros.lab.sim.tabletops import tabletops
from egomem_ros.networks.discovery import OpenWorldDiscoverer
from egomem_ros.perception.settings import PerceptionSettings

PYRAMID = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nvt 0 0\nvt 1 0\nvt 0 1\n" + "".join(
    f"f {a}/1 {b}/2 {c}/3\n" for a, b, c in ((1, 3, 2), (1, 2, 4), (2, 3, 4), (3, 1, 4))
)


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for number in range(8):
        (folder / f"wedge{number}.obj").write_text(PYRAMID)
        cv2.imwrite(str(folder / f"wedge{number}.png"), np.random.default_rng(number).integers(0, 255, (8, 8, 3), "u1"))
    return ["--scans", str(folder), "--textures", str(folder)]


@pytest.fixture(scope="session")
def discoverer():
    return OpenWorldDiscoverer(PerceptionSettings(device="cpu"))


@pytest.fixture(scope="session")
def assets(tmp_path_factory):
    texture = tmp_path_factory.mktemp("textures") / "grain.png"
    cv2.imwrite(str(texture), np.random.default_rng(0).integers(90, 200, (32, 32, 3), np.uint8))
    return Assets((), (texture,))


@pytest.fixture(scope="session")
def tables(folders):
    rng, assets = np.random.default_rng(0), Assets.load(folders[1], folders[3])
    return [replace(still, colour=degrade_colour(still.colour, rng)) for still in tabletops(assets, 0, 12)]

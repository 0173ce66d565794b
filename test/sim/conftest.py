import cv2
import numpy as np
import pytest

from egomem_ros.lab.sim.assets import Assets

BRICK = """
v 0 0 0\nv .1 0 0\nv .1 .06 0\nv 0 .06 0\nv 0 0 .04\nv .1 0 .04\nv .1 .06 .04\nv 0 .06 .04
vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1
f 4/1 3/2 2/3 1/4\nf 5/1 6/2 7/3 8/4\nf 1/1 2/2 6/3 5/4\nf 2/1 3/2 7/3 6/4\nf 3/1 4/2 8/3 7/4\nf 4/1 1/2 5/3 8/4
"""


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """Eight bricks in place of scans, each red above and blue below, and a texture."""
    scans, textures = tmp_path_factory.mktemp("scans"), tmp_path_factory.mktemp("textures")
    for number in range(8):
        (scans / f"brick{number}.obj").write_text(BRICK)
        cv2.imwrite(
            str(scans / f"brick{number}.png"), np.uint8([[(0, 0, 255)], [(255, 0, 0)]]).repeat(8, 0).repeat(16, 1)
        )
    cv2.imwrite(str(textures / "grain.png"), np.random.default_rng(0).integers(90, 200, (32, 32, 3), np.uint8))
    return scans, textures


@pytest.fixture(scope="session")
def assets(folders):
    return Assets.load(*folders, folders[1], split="all")

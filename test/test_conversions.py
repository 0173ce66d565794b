"""The cache of converted networks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from egomem_ros.networks import conversions
from egomem_ros.networks.reid import ReidEmbedder
from egomem_ros.networks.settings import NetworkSettings

PACKAGE = Path(__file__).parents[1] / "egomem_ros"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    conversions.folder().mkdir(parents=True)
    return conversions.folder()


def embedding():
    return ReidEmbedder(NetworkSettings(device="cpu"))([(np.arange(3072, dtype=np.uint8).reshape(32, 32, 3), None)])


def test_a_conversion_with_a_flipped_bit_is_made_anew(tmp_path, monkeypatch):
    right = embedding()
    small = [file for file in conversions.folder().glob("*.onnx") if file.stat().st_size < 2e7]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    conversions.folder().mkdir(parents=True)
    for file in small:
        damaged = bytearray(file.read_bytes())
        damaged[len(damaged) // 2] ^= 64
        (conversions.folder() / file.name).write_bytes(damaged)
    assert np.array_equal(embedding(), right)
    (rebuilt,) = conversions.folder().glob("*.onnx")
    assert rebuilt.stem.endswith(conversions.checksum(rebuilt))


def test_an_edit_of_a_file_that_a_network_imports_changes_its_key(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "egomem_ros", ignore=shutil.ignore_patterns("__pycache__", "weights", "lab"))
    code = """from egomem_ros.networks.runtime import Recipe
print(Recipe('egomem_ros.networks.reid_network:MirrorAverage', (), ()).key())"""

    def key_after_editing(name):
        with (tmp_path / "egomem_ros" / name).open("a") as file:
            file.write("EDITED = True\n")
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)

    first, unrelated, edited = map(key_after_editing, ("replay.py", "batch.py", "networks/layers.py"))
    assert first == unrelated != edited


def test_a_new_conversion_replaces_the_old_one_and_spares_those_in_use(cache):
    for network, key in (("reid", "old"), ("discovery", "other"), ("uninstalled", "gone")):
        conversions.claim(network, key)
        (cache / f"{key}-0.onnx").touch()
    (released := cache.parent / "0123.onnx").touch()
    for file in (
        released,
        *cache.glob("*.onnx"),
        *(note for note in cache.glob("*.used") if note.read_text() == "gone"),
    ):
        os.utime(file, (0, 0))
    conversions.claim("reid", "new")
    assert [file.name for file in cache.parent.rglob("*.onnx")] == ["other-0.onnx"]

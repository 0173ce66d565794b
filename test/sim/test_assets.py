import numpy as np
import pytest

from egomem_ros.lab.sim.assets import Assets, is_held_out, read_scan
from egomem_ros.lab.sim.errors import SimulatorError


def test_the_splits_share_no_scan_and_miss_none(folders):
    train, held_out, everything = (set(Assets.load(*folders, split=s).scans) for s in ("train", "held-out", "all"))
    assert train and held_out and not train & held_out and train | held_out == everything


@pytest.mark.parametrize("family", ["cups", "lego_duplo", "toy_airplane", "marbles"])
def test_lettered_sets_stay_together(family):
    assert len({is_held_out(f"ycb_{letter}_{family}") for letter in "abcdefghij"}) == 1


def scan_of(folder, name, text, folders):
    (folder / f"{name}.png").write_bytes((folders[0] / "brick0.png").read_bytes())
    (folder / f"{name}.obj").write_text(text)
    return folder / f"{name}.obj"


def test_negative_indices_count_back_from_the_latest_vertex(tmp_path, folders):
    form = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nvt 0 0\nvt 1 0\nvt 0 1\nf {0}/{0} {1}/{1} {2}/{2}\nv 0 0 .1\nvt 1 1\n"
    plain, _ = read_scan(scan_of(tmp_path, "plain", form.format(1, 2, 3), folders))
    relative, _ = read_scan(scan_of(tmp_path, "relative", form.format(-3, -2, -1), folders))
    assert np.array_equal(plain.vertices[plain.faces], relative.vertices[relative.faces])
    assert np.array_equal(plain.uv, relative.uv)


def test_a_scan_in_millimetres_is_refused(tmp_path, folders):
    scan = scan_of(tmp_path, "mug", "v 0 0 0\nv 90 0 0\nv 0 0 120\nvt 0 0\nf 1/1 2/1 3/1\n", folders)
    with pytest.raises(SimulatorError, match=r"mug\.obj is 120 units long, but scans must be in metres"):
        read_scan(scan)


def test_an_unknown_split_is_named(folders):
    with pytest.raises(SimulatorError, match="train, held-out, all, not 'test'"):
        Assets.load(*folders, split="test")


def test_bad_files_are_named(tmp_path, folders):
    with pytest.raises(SimulatorError, match=r"no \.obj file"):
        Assets.load(tmp_path / "absent", folders[1])
    scan = tmp_path / "bare.obj"
    scan.write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    with pytest.raises(SimulatorError, match="no texture"):
        read_scan(scan)
    scan.with_suffix(".jpg").touch()
    with pytest.raises(SimulatorError, match="texture coordinates"):
        read_scan(scan)

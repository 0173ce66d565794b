import pytest

from egomem_ros.lab.sim.assets import Assets, is_held_out, read_scan
from egomem_ros.lab.sim.errors import SimulatorError


def test_the_splits_share_no_scan_and_miss_none(folders):
    train, held_out, everything = (set(Assets.load(*folders, split=s).scans) for s in ("train", "held-out", "all"))
    assert train and held_out and not train & held_out and train | held_out == everything


@pytest.mark.parametrize("family", ["cups", "lego_duplo", "toy_airplane", "marbles"])
def test_lettered_sets_stay_together(family):
    assert len({is_held_out(f"ycb_{letter}_{family}") for letter in "abcdefghij"}) == 1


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

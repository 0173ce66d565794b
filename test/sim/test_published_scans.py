import cv2
import numpy as np
import pytest

from egomem_ros.cli.main import main
from egomem_ros.lab.sim.assets import read_scan
from egomem_ros.lab.sim.meshes import lathe

RADIUS = 0.05


def publish(home, mesh_path, texture_path):
    """A ball of 20,000 faces, with a seam in its texture, which is red above and blue below."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 101)
    ball = lathe(RADIUS * np.c_[np.cos(angles), np.sin(angles)], sides=100)
    lines = ["mtllib model.mtl", *(f"v {x} {y} {z}" for x, y, z in ball.vertices)]
    lines += [f"vt {u} {1 - v}" for u, v in ball.uv] + [
        f"f {a}/{a}/1 {b}/{b}/1 {c}/{c}/1" for a, b, c in ball.faces + 1
    ]
    for path in (mesh_path, texture_path):
        (home / path).parent.mkdir(parents=True, exist_ok=True)
    (home / mesh_path).write_text("\n".join(lines))
    cv2.imwrite(str(home / texture_path), np.uint8([[[0, 0, 255]], [[255, 0, 0]]]).repeat(400, 0).repeat(800, 1))


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    publish(folder / "ycb" / "063-a_marbles", "google_16k/textured.obj", "google_16k/texture_map.png")
    publish(folder / "Red_and_Blue_Ball", "meshes/model.obj", "materials/textures/texture.png")
    return folder


def test_scans_become_small_and_keep_their_shape_and_colours(published, tmp_path):
    assert main(["import", "scans", str(published), "--out", str(tmp_path)]) == 0
    assert sorted(path.stem for path in tmp_path.glob("*.obj")) == ["gso_red_and_blue_ball", "ycb_a_marbles"]
    mesh, texture = read_scan(tmp_path / "ycb_a_marbles.obj")
    assert 1500 < len(mesh.faces) <= 2000
    volume = np.einsum("ni,ni->", mesh.vertices[mesh.faces[:, 0]], mesh.face_normals) / 6
    assert volume == pytest.approx(4 / 3 * np.pi * RADIUS**3, rel=0.03)
    assert np.ptp(mesh.uv[mesh.faces, 0], axis=1).max() < 0.75  # no face is smeared across the seam
    channels = texture[(mesh.uv[:, 1] * 511).astype(int), 0].argmax(1)
    assert set(channels[mesh.vertices[:, 2] > 0.06]) == {0} and set(channels[mesh.vertices[:, 2] < 0.04]) == {2}


def test_a_list_picks_scans_and_names_those_that_are_absent(published, tmp_path, caplog):
    (tmp_path / "list").write_text("gso_red_and\nycb_a_marble\n")
    assert main(["import", "scans", str(published), "--out", str(tmp_path), "--only", str(tmp_path / "list")]) == 1
    assert [path.stem for path in tmp_path.glob("*.obj")] == ["gso_red_and"]
    assert "not found: ycb_a_marble" in caplog.text


def test_a_folder_without_scans_is_refused(tmp_path, capsys):
    assert main(["import", "scans", str(tmp_path), "--out", str(tmp_path)]) == 1
    assert "adds no scan" in capsys.readouterr().err

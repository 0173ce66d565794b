import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from egomem_ros.cli.main import main
from egomem_ros.lab.retrieval import reid_training
from egomem_ros.networks.crops import as_planes
from egomem_ros.networks.provenance import REID_WEIGHTS
from egomem_ros.networks.reid import HEIGHT, WIDTH, ReidEmbedder, aligned
from egomem_ros.networks.reid_network import ReidNetwork
from egomem_ros.retrieval.isolation import cut
from egomem_ros.settings import load_settings


def marker(cap, degrees):
    """Returns the crop of a white marker with a coloured cap."""
    picture = np.zeros((100, 100, 4), np.uint8)
    picture[44:56, 10:90], picture[44:56, 10:35, :3] = (220, 220, 220, 255), cap
    turned = cv2.warpAffine(picture, cv2.getRotationMatrix2D((50, 50), degrees, 1), (100, 100))
    return cut(turned[..., :3], turned[..., 3] > 127)


@pytest.fixture(scope="module")
def embed():
    return ReidEmbedder(load_settings().perception)


def test_a_thing_turned_any_way_is_nearer_to_itself_than_to_its_look_alike(embed):
    red, blue = (embed([marker(cap, turn) for turn in (0, 37, 90, 200)]) for cap in ((200, 30, 30), (30, 40, 170)))
    assert (red @ red.T).min() > 0.9 and (red @ blue.T).max() < 0.7


@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (700, 2), (300, 300)])
def test_any_crop_gives_a_unit_vector_with_a_full_an_empty_or_no_mask(embed, shape):
    rgb, dot = np.full((*shape, 3), 90, np.uint8), np.zeros(shape, bool)
    dot[0, 0] = True
    embeddings = embed([(rgb, mask) for mask in (None, dot, dot & False, dot | True)])
    assert np.linalg.norm(embeddings, axis=1) == pytest.approx(1, abs=1e-3)


def test_a_thin_thing_is_laid_level_and_widened():
    rows, columns = np.nonzero(aligned(*marker((200, 30, 30), 60))[..., 3] > 127)
    assert np.ptp(columns) > 0.7 * WIDTH and 0.25 * HEIGHT < np.ptp(rows) < 0.5 * HEIGHT


def test_a_few_steps_teach_the_network_to_know_a_thing_in_shade(monkeypatch):
    monkeypatch.setattr(reid_training, "GROUPS", 3)
    rng, mask = np.random.default_rng(0), np.pad(np.ones((40, 40), bool), 8)
    pictures = rng.integers(40, 256, (12, 2, 2, 3), np.uint8).repeat(28, axis=1).repeat(28, axis=2)
    torch.manual_seed(0)
    network = ReidNetwork()

    def margin():
        inputs = (as_planes([aligned(picture // shade, mask) for picture in pictures]) for shade in (1, 2))
        lit, shaded = (network.eval()(torch.from_numpy(each)).detach() for each in inputs)
        return float((lit @ shaded.T).diag().mean() - (lit @ shaded.T).mean())

    before = margin()
    reid_training.train(network, [np.array([np.dstack([each, mask * np.uint8(255)])] * 2) for each in pictures], 25, 0)
    assert before < 0.1 and margin() > 0.3


def test_the_command_writes_weights_like_the_shipped_ones_and_keeps_its_views(data, tmp_path):
    folders = ["--scans", data / "objects/train", "--textures", data / "textures", "--work", tmp_path]
    for out in ("first", "second"):
        words = "train", "fingerprint", *folders, "--things", 12, "--steps", 1, "--out", tmp_path / out
        assert main(list(map(str, words))) == 0
    written, shipped = ({n: v.shape for n, v in load_file(file).items()} for file in (tmp_path / "first", REID_WEIGHTS))
    assert written == shipped
    assert len(list(tmp_path.glob("*.npz"))) == 1
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()

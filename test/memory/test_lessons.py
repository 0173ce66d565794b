import numpy as np
import torch
from safetensors.torch import load_file

from egomem_ros.cli.main import main
from egomem_ros.lab.retrieval import lessons
from egomem_ros.lab.retrieval.portraits import Portrait
from egomem_ros.networks.reid import WEIGHTS, network_input
from egomem_ros.networks.reid_network import ReidNetwork


def test_a_few_steps_teach_the_network_to_know_a_thing_in_shade(monkeypatch):
    monkeypatch.setattr(lessons, "GROUPS", 3)
    rng, mask = np.random.default_rng(0), np.pad(np.ones((40, 40), bool), 8)
    pictures = rng.integers(40, 256, (12, 2, 2, 3), np.uint8).repeat(28, axis=1).repeat(28, axis=2)
    torch.manual_seed(0)
    network = ReidNetwork()

    def margin():
        inputs = (network_input([(picture // shade, mask) for picture in pictures]) for shade in (1, 2))
        lit, shaded = (network.eval()(torch.from_numpy(each))[0].detach() for each in inputs)
        return float((lit @ shaded.T).diag().mean() - (lit @ shaded.T).mean())

    before = margin()
    lessons.train(network, [[Portrait(n, "", each, mask)] * 2 for n, each in enumerate(pictures)], [0] * 25, 0)
    assert before < 0.1 and margin() > 0.3


def test_the_command_writes_weights_like_the_shipped_ones(data, tmp_path):
    folders = ["--scans", str(data / "objects/train"), "--textures", str(data / "textures")]
    assert main(["train", "fingerprint", *folders, "--things", "12", "--steps", "1", "--out", str(tmp_path / "w")]) == 0
    written, shipped = ({n: v.shape for n, v in load_file(file).items()} for file in (tmp_path / "w", WEIGHTS))
    assert written == shipped

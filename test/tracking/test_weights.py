import numpy as np
import pytest
import torch

from egomem_ros.lab.tracking.network import Design, TrainableNetwork
from egomem_ros.tracking.errors import TrackerError
from egomem_ros.tracking.settings import TrackerSettings
from egomem_ros.tracking.tracker import Tracker
from egomem_ros.tracking.transformer import Transformer
from egomem_ros.tracking.weights import SHIPPED, load_weights, weights_file


@pytest.mark.parametrize("design", [Design(), Design(9, 48, 4), Design(encoder=False), Design(new_track_token=False)])
def test_numpy_gives_the_logits_of_torch(design):
    torch.manual_seed(0)
    network = TrainableNetwork(design).eval()
    features, allowed = torch.rand(5, 7, design.features), torch.arange(7) <= torch.arange(5)[:, None]
    expected = network(features, allowed).detach().numpy()[:, 0 if design.new_track_token else 1 :]
    assert np.allclose(Transformer(network.weights()).logits(features.numpy(), allowed.numpy()), expected, atol=1e-4)


def test_a_checkpoint_in_the_authors_form_loads(tmp_path):
    state = TrainableNetwork(Design()).state_dict()
    torch.save(state, tmp_path / "model_epoch100.pt")
    weights = load_weights(tmp_path / "model_epoch100.pt", 2)
    assert sum(values.size for values in weights.values()) == 50_560
    assert {"new_track_token", "embedding.likelihood_embedding.2.bias", "encoder.norm.weight"} < weights.keys()
    with pytest.raises(TrackerError, match="only their authors' features"):
        Tracker(TrackerSettings("whareformer", assigner_weights=str(tmp_path / "model_epoch100.pt")))


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    torch.save({"new_track_token": Touches()}, tmp_path / "model.pt")
    with pytest.raises(TrackerError, match="only tensors"):
        load_weights(tmp_path / "model.pt", 2)
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize("name", ["absent.pt", "absent.safetensors", "text.pt", "text.safetensors"])
def test_an_unreadable_file_is_named(tmp_path, name):
    if name.startswith("text"):
        (tmp_path / name).write_text("not weights")
    with pytest.raises(TrackerError, match=name):
        load_weights(tmp_path / name, 2)


def test_another_assigners_weights_are_refused():
    with pytest.raises(TrackerError, match="this assigner"):
        Tracker(TrackerSettings(assigner_weights=str(weights_file(SHIPPED, "whareformer"))))

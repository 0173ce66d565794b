"""The assigners' weights, and the projections that are stored with them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file

from egomem_ros.geometry import Array, normalised
from egomem_ros.tracking.errors import TrackerError

SHIPPED = Path(__file__).parent.parent / "weights"
PRESENCE_FILE = "presence.safetensors"


def weights_file(folder: Path, assigner: str) -> Path:
    return folder / f"tracker_{assigner}.safetensors"


def load_weights(path: Path, feature_count: int) -> dict[str, Array]:
    """Reads a safetensors file, or a torch checkpoint such as the Whareformer authors'."""
    try:
        weights = load_file(path) if path.suffix == ".safetensors" else _load_checkpoint(path)
    except (OSError, SafetensorError) as error:
        raise TrackerError(f"cannot read the weights {path}: {error}") from None
    embedding = weights.get("embedding.likelihood_embedding.0.weight")
    if embedding is None or embedding.shape[1:] != (feature_count,) or "encoder.layers.1.norm1.weight" in weights:
        raise TrackerError(
            f"{path} does not hold weights of this assigner, which has {feature_count} features and one layer"
        )
    return weights


def _load_checkpoint(path: Path) -> dict[str, Array]:
    import torch

    with path.open("rb") as file:
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)  # runs no code from the file
            return {name: values.float().numpy() for name, values in state.items()}
        except Exception:  # torch passes on whatever its unpickler meets
            raise TrackerError(f"{path} is not a torch state dict that holds only tensors") from None


@dataclass(frozen=True)
class FeatureProjection:
    """The paper's descriptor: normalise, project, normalise."""

    mean: Array
    matrix: Array

    @classmethod
    def stored(cls, weights: Mapping[str, Array], name: str) -> "FeatureProjection":
        if f"{name}.mean" not in weights:
            raise TrackerError("these weights fit only their authors' features; use them with `egomem bench osnom`")
        return cls(weights[f"{name}.mean"], weights[f"{name}.matrix"].astype("float32"))

    def named(self, name: str) -> dict[str, Array]:
        return {f"{name}.mean": self.mean, f"{name}.matrix": self.matrix.astype("float16")}

    def __call__(self, features: Array) -> Array:
        if features.shape[-1] != len(self.mean):
            raise TrackerError(
                f"the assigner's weights fit descriptors of {len(self.mean)} numbers, not {features.shape[-1]}: "
                "run `egomem train tracker` with this descriptor_model and set assigner_weights, or use assigner lmk"
            )
        return normalised((normalised(features) - self.mean) @ self.matrix)

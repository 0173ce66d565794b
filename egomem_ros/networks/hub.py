"""Published models: pinned to a revision, downloaded once, and then used without the network."""

import os
from pathlib import Path
from typing import Any

from egomem_ros.networks.errors import ModelError

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/sam2.1-hiera-tiny": "de431c4043854a71d8101e17995dfe596bf101a5",
    "google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
}
_FILES = ["*.json", "*.safetensors", "*.model", "*.txt"]  # no pickles, which can run code


def model_folder(name: str) -> Path:
    """Returns the folder of a model given as a folder, a hub name or `name@revision`."""
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    options: dict[str, Any] = {"revision": revision or REVISIONS.get(repository), "allow_patterns": _FILES}
    try:
        folder = Path(snapshot_download(repository, local_files_only=True, **options))
        if any(folder.glob("*.safetensors")) and (folder / "config.json").exists():
            return folder
    except (OSError, ValueError):
        pass  # not downloaded yet
    try:
        return Path(snapshot_download(repository, **options))
    except Exception as error:  # the hub's client passes on its HTTP library's errors too
        raise ModelError(f"cannot get the model {name} from the model hub: {first_line(error)}") from None


def load(kind: Any, name: str, **options: Any) -> Any:
    """Returns `kind.from_pretrained` of a model, where `kind` is a transformers class."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    folder = model_folder(name)
    try:
        return kind.from_pretrained(folder, **options)
    except (OSError, ValueError, ImportError) as error:
        raise ModelError(f"cannot load the model {name}: {first_line(error)}") from None


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)

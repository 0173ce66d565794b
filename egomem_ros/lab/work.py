"""The folder in which a training keeps what it has made, so that a second run need not make it again."""

import hashlib
import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import cv2
from tqdm import tqdm


def file_for(folder: Path, name: str, *made_from: object) -> Path:
    """Its name changes with what it is made from."""
    stem, suffix = name.split(".")
    return folder / f"{stem}-{hashlib.sha256(repr(made_from).encode()).hexdigest()[:16]}.{suffix}"


def file_for_photo(folder: Path, name: str, photo: Path) -> Path:
    return file_for(folder, name, hashlib.sha256(photo.read_bytes()).hexdigest())


def kept(file: Path, write: Callable[[Path], object]) -> Path:
    """Writes the file, whole or not at all, unless it is there."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{os.getpid()}{file.suffix}")
        write(draft)
        draft.replace(file)
    return file


def in_parallel(title: str, job: Callable[[Any], Path], items: Sequence[Any], workers: int) -> list[Path]:
    context = multiprocessing.get_context("spawn")  # neither OpenGL nor CUDA survives a fork
    with ProcessPoolExecutor(workers, context, cv2.setNumThreads, (1,)) as pool:
        return list(tqdm(pool.map(job, items), title, len(items), disable=None if items else True))

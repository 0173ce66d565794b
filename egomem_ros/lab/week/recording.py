"""Renders the week: a bag and its truth for each patrol, and a photo of each thing."""

import shutil
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from scipy.ndimage import find_objects

from egomem_ros.geometry import Array
from egomem_ros.lab.sim.assets import Assets
from egomem_ros.lab.sim.bags import write_frames
from egomem_ros.lab.sim.palette import Palette
from egomem_ros.lab.sim.walks import photo_of
from egomem_ros.lab.week.home import Home
from egomem_ros.lab.week.localiser import transforms
from egomem_ros.lab.week.truth import Truth, bag_path, photo_path, truth_path
from egomem_ros.records import Frame
from egomem_ros.sensors.images import encode_jpeg

LOST_SECONDS = 2.0, 8.0  # after every other boot, until someone sets the initial pose
_home = cache(Home)


def lacking(folder: Path, assets: Assets, seed: int, things: int, days: int) -> dict[str, Callable[[], None]]:
    """Returns a job for each part of the week that the folder does not yet hold."""
    story = assets, seed, things, days
    home = _home(*story)
    photo_path(folder, 0).parent.mkdir(parents=True, exist_ok=True)
    jobs: dict[str, Callable[[], None]] = {
        bag_path(folder, number).name: partial(_record, folder, story, number)
        for number in range(len(home.patrols))
        if not truth_path(folder, number).exists()
    }
    return jobs | (
        {} if photo_path(folder, len(home.models)).exists() else {"photos": partial(_photograph, folder, story)}
    )


def _record(folder: Path, story: tuple[Assets, int, int, int], number: int) -> None:
    home, rows = _home(*story), list[tuple[int, int, Array, int]]()
    patrol, rng = home.patrols[number], np.random.default_rng([home.seed, number])

    def frames() -> Iterator[Frame]:
        for moment in home.moments(patrol):
            pixels = np.bincount(moment.instances.ravel())
            for thing, where in enumerate(find_objects(moment.instances), 1):
                if where:
                    box = np.array([where[1].start, where[0].start, where[1].stop, where[0].stop])
                    rows.append((moment.frame.stamp_ns, thing, box, pixels[thing]))
            yield moment.frame

    initial_pose_at = patrol.start + rng.uniform(*LOST_SECONDS) if number % 4 in (2, 3) else -np.inf
    poses = transforms(partial(home.camera, patrol), patrol.start, patrol.end, initial_pose_at, rng)
    shutil.rmtree(bag_path(folder, number), ignore_errors=True)  # left by a run that was stopped
    write_frames(frames(), poses, bag_path(folder, number))
    looks = np.array([home.models.index(model) + 1 for model in home.models])
    Truth(patrol.day, home.centres(patrol.day), looks, *map(np.array, zip(*rows))).save(truth_path(folder, number))


def _photograph(folder: Path, story: tuple[Assets, int, int, int]) -> None:
    home = _home(*story)
    for thing, model in enumerate(home.models, 1):
        palette = Palette(home.assets, np.random.default_rng([home.seed, thing]))
        photo_path(folder, thing).write_bytes(encode_jpeg(photo_of(model, palette), 90))

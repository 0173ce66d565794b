"""Asks for things by their words at the end of the simulated week, and holds the goals against the truth."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from egomem_ros.geometry import lengths
from egomem_ros.lab.goals import REACH
from egomem_ros.lab.week.home import Home
from egomem_ros.lab.week.scoring import CLEAR_FRAMES, CLEAR_PIXELS, NEAR
from egomem_ros.lab.week.truth import Truth, truth_path
from egomem_ros.memory.finder import Finder
from egomem_ros.queries import Code, Query
from egomem_ros.settings import Settings

# What a person would call the models that have these words in their names; model-labelled. Empty: no one kind of thing.
EVERYDAY = {
    **dict.fromkeys(("appliance", "gadget", "tool"), ""),
    **dict.fromkeys(("scissors", "shears"), "scissors"),
    **dict.fromkeys(("carton", "package"), "box"),
    "airplane": "toy airplane",
    "bowl": "bowl",
    "kingston": "usb stick",
    "lion": "toy lion",
    "racquetball": "blue ball",
    "remote": "remote control",
    "rhino": "toy rhino",
    "school bell": "bell",
    "wooden railway": "toy train",
    "womens multi": "pill bottle",
}


@dataclass(frozen=True)
class Errand:
    words: str
    answered: bool
    right_thing: bool  # any of those that go by these words
    in_reach: bool  # of that very thing


def words_for(name: str) -> str:
    """Takes a model's name, such as "ycb_b_toy_airplane" or "can (resized)". Serial numbers are left out."""
    words = re.sub(r"^(gso|ycb)_(\w_)?| \(.*", "", name).split("_")
    plain = " ".join(word for word in words if word.isalpha())
    return next((said for part, said in EVERYDAY.items() if part in plain), plain)


def errands(home: Home, folder: Path, settings: Settings) -> Iterator[Errand]:
    """Asks once for each kind of thing that was clearly in view on the last day. The memory holds the whole week."""
    last_day, clear = home.patrols[-1].day, Counter[int]()
    for number in (number for number, patrol in enumerate(home.patrols) if patrol.day == last_day):
        truth = Truth.load(truth_path(folder, number))
        clear.update(truth.ids[truth.pixels >= CLEAR_PIXELS].tolist())
    kinds = np.array([words_for(model.name) for model in home.models])
    with Finder(settings) as finder:
        for words in sorted(
            {str(kinds[thing - 1]) for thing, frames in clear.items() if frames >= CLEAR_FRAMES} - {""}
        ):
            while (answer := finder.find(Query(text=f"bring me the {words}"))).code is Code.STILL_INDEXING:
                time.sleep(1)
            match = next(iter(answer.matches), None)
            if match is None or match.position is None or match.goal is None:
                yield Errand(words, match is not None, False, False)
                continue
            gaps = np.nan_to_num(lengths(truth.centres - match.position), nan=np.inf)
            right = bool(gaps.min() < NEAR and kinds[gaps.argmin()] == words)
            reach = lengths(match.goal[:2, 3] - truth.centres[gaps.argmin(), :2])
            yield Errand(words, True, right, right and bool(REACH[0] <= reach <= REACH[1]))

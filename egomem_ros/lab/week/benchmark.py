"""Replays each patrol into one memory as a new start, and asks for every thing at the end of each day."""

import json
from collections.abc import Iterator
from itertools import count, groupby, takewhile
from pathlib import Path

from egomem_ros.lab.week.scoring import DayFigures, WeekScorer
from egomem_ros.lab.week.truth import Truth, bag_path, photo_path, truth_path
from egomem_ros.memory.finder import Finder
from egomem_ros.replay import replay
from egomem_ros.settings import Settings


def live_through(folder: Path, settings: Settings) -> Iterator[DayFigures]:
    scorer, tracks = WeekScorer(), settings.memory.path.with_suffix(".jsonl")
    truths = map(Truth.load, takewhile(Path.exists, (truth_path(folder, number) for number in count())))
    for _, patrols in groupby(enumerate(truths), key=lambda patrol: patrol[1].day):
        for number, truth in patrols:
            replay(bag_path(folder, number), settings, tracks)
            scorer.add(truth, map(json.loads, tracks.read_text().splitlines()))
        with Finder(settings) as finder:
            yield scorer.end_day(
                lambda query: next(iter(finder.find(query).matches), None),
                lambda thing: photo_path(folder, thing).read_bytes(),
            )

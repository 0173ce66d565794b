"""Clips in which people pick things up, carry them and put them down."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mode

from egomem_ros.lab.real.trial import Json, Tally, Trial, overlap, read_json, trial
from egomem_ros.queries import Query
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.recording import Recording
from egomem_ros.settings import Settings


def score_hands(folder: Path, settings: Settings, tally: Tally) -> None:
    """A clip is a video, or a bag from a fixed camera."""
    for clip in read_json(folder / "truth.json").values():
        path = folder / clip["file"]
        sensors = replace(settings.sensors, fixed_camera=path.is_dir())
        with Recording(path, sensors) as recording:
            start_ns = next(iter(recording)).stamp_ns
        with trial(path, replace(settings, sensors=sensors)) as run:
            _score_clip(run, clip, start_ns, tally)


def _score_clip(run: Trial, clip: Json, start_ns: int, tally: Tally) -> None:
    frames, ids = defaultdict(list), defaultdict[str, list[int]](list)
    for line in run.tracks:
        frames[round((line["stamp_ns"] - start_ns) * clip["fps"] / SECOND_NS)].append(line)
    for label in sorted(clip["labels"], key=lambda label: label["frame"]):
        overlaps = ((overlap(line["box"], label["box"]), line["id"]) for line in frames[label["frame"]])
        share, number = max(overlaps, default=(0, 0))
        tally.add("held_followed" if label["held"] else "resting_followed", share > 0)
        match = run.ask(Query(object_id=number)) if share else None  # a late merge counts
        ids[label["name"]].append(match.object_id if match else number if share else 0)
    for numbers in ids.values():
        given = list(filter(None, numbers))
        tally.add("same_id", *(bool(number) and number == mode(given) for number in numbers))
        tally.add("ends_with_first_id", len(given) > 1 and given[0] == numbers[-1])

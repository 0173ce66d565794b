"""Replays one recording into a memory."""

import itertools
import json
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from egomem_ros.allocator import keep_freed_memory
from egomem_ros.errors import EgomemError
from egomem_ros.outputs import open_private, spare_memory
from egomem_ros.pipeline import Pipeline
from egomem_ros.records import SECOND_NS, Sighting
from egomem_ros.sensors.files.storage import SUFFIXES
from egomem_ros.sensors.recording import Recording
from egomem_ros.settings import Settings, check_detections
from egomem_ros.views.video import VideoWriter


@dataclass(frozen=True)
class Summary:
    frames: int
    recorded_seconds: float
    wall_seconds: float
    objects: int
    faults: int = 0  # frames on which discovery failed

    def __str__(self) -> str:
        failed = f"; discovery failed on {self.faults} frames" if self.faults else ""
        return (
            f"{self.frames} frames ({self.recorded_seconds:.1f} s) in {self.wall_seconds:.1f} s; "
            f"the memory holds {self.objects} objects{failed}"
        )


def replay(
    path: Path, settings: Settings, tracks: Path | None = None, video: Path | None = None, progress: bool = False
) -> Summary:
    """Adds a bag or a video file to the memory. `tracks` gets a JSON line for each object in each frame."""
    start = time.perf_counter()
    keep_freed_memory()
    check_detections(settings)
    _spare_inputs([tracks, video], path, settings.memory.path)
    with ExitStack() as stack:
        recording = stack.enter_context(Recording(path, settings.sensors, defer_depth=True))
        frames = iter(recording)
        # No file is touched until the recording has proved readable.
        last = next(frames)
        pipeline = stack.enter_context(Pipeline(settings))
        film = video and stack.enter_context(closing(VideoWriter(video, last)))
        lines = tracks and stack.enter_context(open_private(tracks, "w"))
        bar = stack.enter_context(tqdm(total=recording.frame_count, unit=" frames", disable=None if progress else True))
        count = recorded_ns = 0
        for frame in itertools.chain([last], frames):
            update = pipeline.update(frame)
            if lines:
                lines.writelines(_line(frame.stamp_ns, sighting) for sighting in update.sightings)
            if film:
                film.add(pipeline.perceiver.blurred(frame), update, pipeline.perceiver.outlines())
            count, recorded_ns, last = count + 1, recorded_ns + max(frame.stamp_ns - last.stamp_ns, 0), frame
            bar.update()
        objects = pipeline.memory.count()
    return Summary(count, recorded_ns / SECOND_NS, time.perf_counter() - start, objects, pipeline.perceiver.faults)


def _spare_inputs(outputs: list[Path | None], kept: Path, memory: Path) -> None:
    for output in filter(None, outputs):
        spare_memory(output, memory)
        is_bag_file = output.name.endswith((*SUFFIXES, ".yaml")) and output.resolve().parent == kept.resolve()
        if is_bag_file or output.resolve() == kept.resolve():
            raise EgomemError(f"writing {output} would destroy {kept}")


def _line(stamp_ns: int, sighting: Sighting) -> str:
    position, observation = sighting.position, sighting.observation
    row = {
        "stamp_ns": stamp_ns,
        "id": sighting.object_id,
        "box": [round(edge, 1) for edge in observation.box],
        "position": None if position is None else [round(value, 3) for value in position.tolist()],
        "label": observation.label,
        "held": bool(observation.held),
    }
    return json.dumps(row) + "\n"

"""`egomem probe [BAG]`: what the inputs are, what is wrong with them, and the command that will work."""

import argparse
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from egomem_ros.cli.options import add_settings, as_flags, given_settings, settings_from
from egomem_ros.cli.ros_arguments import needs_ros
from egomem_ros.sensors import survey
from egomem_ros.sensors.files.bags import Bag
from egomem_ros.sensors.messages import CLOUD, Message
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import Stream
from egomem_ros.sensors.survey import Feed, ProbeResult
from egomem_ros.sensors.topics import Inputs, Topic, cameras, choose_inputs, unidentified
from egomem_ros.views.words import table


@dataclass(frozen=True)
class _Source:
    topics: Sequence[Topic]
    qos: Mapping[str, str]
    feed: Feed
    namespace: str = "/"

    def choose(self, settings: SensorSettings) -> Inputs:
        return choose_inputs(self.topics, settings, self.namespace)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", nargs="?", type=Path, help="a bag; without one, the live topics are probed")
    parser.add_argument("--seconds", type=float, default=3.0, help="how long to listen to live topics (default: 3)")
    add_settings(parser, "sensors")


def run(args: argparse.Namespace) -> int:
    settings = settings_from(args).sensors
    if args.bag is None:
        return _report(args, settings, _listen(settings, args.seconds))
    with Bag(args.bag) as bag:
        qos = {name: channel.qos for name, channel in bag.channels.items()}
        status = _report(args, settings, _Source(bag.topics(), qos, bag.feed))
        for line in bag.damage:
            print(f"\nNote: {line}")
        return status


def _listen(settings: SensorSettings, seconds: float) -> _Source:
    with needs_ros(otherwise="name a bag"):
        from egomem_ros.nodes.tools.listener import LiveSource

    heard: list[tuple[str, Message]] = []
    with LiveSource() as listener:
        offers = listener.topics()
        unseen = [Topic(name, kind) for name, (kind, _) in offers.items()]
        clouds = [topic.name for topic in unseen if topic.type == CLOUD]
        encodings = listener.encodings([*unidentified(unseen), *clouds])
        source = _Source(
            [Topic(topic.name, topic.type, encodings.get(topic.name, "")) for topic in unseen],
            {name: qos for name, (_, qos) in offers.items()},
            lambda inputs: (item for item in heard if item[0] in inputs.roles),
            listener.namespace,
        )
        if wanted := survey.wanted_topics(source.choose, settings):
            heard += listener.listen(wanted, seconds)
    return source


def _report(args: argparse.Namespace, settings: SensorSettings, source: _Source) -> int:
    """Returns 0 if the settings work as they were given."""
    encodings = {topic.name: f" ({topic.encoding})" if topic.encoding else "" for topic in source.topics}
    print("\n".join(f"Camera: {name}{encodings[name]}" for name in cameras(source.topics)) or "No camera")
    works = False
    for changes in survey.choices(source.choose, settings):
        trials = list(survey.trials(source.choose, source.feed, settings, changes))
        last = trials[-1]
        print(f"\nWith {_assignments(changes)}:\n" if changes else "")
        for line in _description(last, source.qos):
            print(line)
        for problem in dict.fromkeys(problem for trial in trials for problem in trial.problems):
            print(f"Problem: {problem}")
        if last.works:
            still = "the camera" if "fixed_camera" in last.changes else last.changes.get("world_frame")
            print(f"\nIf {still} stands still, run:" if still else "\nRun:")
            print("\n".join(f"  {command}" for command in _commands(args, last, source.namespace)))
        works = trials[0].works and not changes
    return 0 if works else 1


def _description(trial: ProbeResult, qos: Mapping[str, str]) -> Iterator[str]:
    if trial.status is None:
        return
    streams = [stream for stream in trial.status.streams if stream.topic in qos]
    heading = ("role", "topic", "rate", "encoding", "frame", "offset", "QoS")
    yield table([heading, *(_row(stream, qos[stream.topic]) for stream in streams)]) + "\n"
    if trial.status.chain:
        yield f"TF chain: {' -> '.join(trial.status.chain)}"
    if frame := trial.last_frame:
        sizes = (*frame.original_size, frame.intrinsics.width, frame.intrinsics.height)
        yield "Image: {}x{}, used at {}x{}".format(*sizes)
        if frame.depth is not None and len(measured := frame.depth[frame.depth > 0]):
            yield f"Depth: on {len(measured) / frame.depth.size:.0%} of the image, median {np.median(measured):.2f} m"
        agreement = (
            "the images move as the pose says" if trial.status.verified else "not established by the motion so far"
        )
        yield f"Agreement: {agreement}"
    if not (any(stream.role == "depth" for stream in streams) or (frame and frame.depth is not None)):
        yield "Depth: none, so positions come from triangulation as the camera moves"


def _row(stream: Stream, qos: str) -> tuple[str, ...]:
    rate = f"{stream.rate_hz:.1f} Hz" if stream.rate_hz else "once" if stream.count else "silent"
    offset = "" if stream.offset_ms is None else f"{stream.offset_ms:+.0f} ms"
    return stream.role, stream.topic, rate, stream.encoding, stream.frame, offset, qos or "not recorded"


def _commands(args: argparse.Namespace, trial: ProbeResult, namespace: str) -> Iterator[str]:
    values = given_settings(args) | trial.changes
    if args.bag is not None:
        yield shlex.join(["egomem", "replay", str(args.bag), *as_flags(args.config, values)])
    launch = {"namespace": namespace.strip("/"), "config": os.pathsep.join(map(str, args.config))}
    values = {name: value for name, value in launch.items() if value} | values
    yield f"ros2 launch egomem_ros egomem.launch.py {_assignments(values)}".rstrip()


def _assignments(values: Mapping[str, object]) -> str:
    return shlex.join(f"{name}:={value}" for name, value in values.items())

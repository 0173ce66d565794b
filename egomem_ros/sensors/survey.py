"""Tries a few seconds of input, and the cures that its own findings name, for `egomem probe`."""

import contextlib
import dataclasses
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from egomem_ros.records import SECOND_NS, Frame
from egomem_ros.sensors.assembler import Assembler
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.messages import Message, stamp_of
from egomem_ros.sensors.settings import SensorSettings
from egomem_ros.sensors.status import InputStatus
from egomem_ros.sensors.topics import Inputs, SeveralError

Feed = Callable[[Inputs], Iterable[tuple[str, Message]]]  # gives the same messages each time
Choose = Callable[[SensorSettings], Inputs]
Changes = dict[str, str]

_SAMPLE_NS, _MAX_SAMPLE_NS = 4 * SECOND_NS, 20 * SECOND_NS  # the longer while the agreement check is open
_PATIENCE_NS = 60 * SECOND_NS  # SLAM may take this long to give its first pose
_MAX_CHOICES = 8
_CURE = re.compile(r"(\w+):=([\w./-]+)")


@dataclass(frozen=True)
class ProbeResult:
    changes: Changes  # to the settings that were given
    status: InputStatus | None  # None if no topics could be chosen
    problems: tuple[str, ...]
    last_frame: Frame | None = None

    @property
    def works(self) -> bool:
        return self.status is not None and self.status.frames > 0 and not any(f.blocking for f in self.status.findings)


def choices(choose: Choose, settings: SensorSettings) -> list[Changes]:
    """Returns the settings that make each choice, where the topics leave one open."""
    try:
        choose(settings)
    except SeveralError as error:
        picks = [{error.setting: name} for name in error.names[:_MAX_CHOICES]]
        return [pick | more for pick in picks for more in choices(choose, changed(settings, pick))][:_MAX_CHOICES]
    except SensorError:
        pass
    return [{}]


def wanted_topics(choose: Choose, settings: SensorSettings) -> Collection[str]:
    wanted: set[str] = set()
    for changes in choices(choose, settings):
        with contextlib.suppress(SensorError):
            inputs = choose(changed(settings, changes))
            wanted.update(inputs.roles)
    return wanted


def trials(choose: Choose, feed: Feed, settings: SensorSettings, changes: Changes) -> Iterator[ProbeResult]:
    """Yields one trial, and another for as long as its problems name a value for a setting."""
    while True:
        trial = _try(choose, feed, changed(settings, changes), changes)
        yield trial
        cures = dict(cure for problem in trial.problems for cure in _CURE.findall(problem))
        if cures.keys() <= changes.keys():
            return
        changes = cures | changes


def changed(settings: SensorSettings, changes: Changes) -> SensorSettings:
    typed = {name: type(getattr(settings, name))(value) for name, value in changes.items()}  # a cure is never `false`
    return dataclasses.replace(settings, **typed)


def _try(choose: Choose, feed: Feed, settings: SensorSettings, changes: Changes) -> ProbeResult:
    try:
        assembler = Assembler(settings, choose(settings))
    except SensorError as error:
        return ProbeResult(changes, None, (str(error),))
    first = last = None
    with contextlib.suppress(SensorError):  # it is among the findings
        for last in assembler.frames(_beginning(feed(assembler.inputs), assembler.inputs.colour)):
            first = first or last
            if abs(last.stamp_ns - first.stamp_ns) > (_SAMPLE_NS if assembler.status().verified else _MAX_SAMPLE_NS):
                break
    status = assembler.status()
    problems = [finding.text for finding in status.findings if finding.blocking] or [
        *(finding.text for finding in status.findings if finding.text not in status.reasons.values()),
        *status.losses(),
    ]
    return ProbeResult(changes, status, tuple(problems), last)


def _beginning(messages: Iterable[tuple[str, Message]], colour: str) -> Iterator[tuple[str, Message]]:
    start_ns = None
    for topic, message in messages:
        if topic == colour and message is not None:
            start_ns = stamp_of(message) if start_ns is None else start_ns
            if stamp_of(message) - start_ns > _PATIENCE_NS:
                return
        yield topic, message

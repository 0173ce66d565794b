"""The TF tree: where any frame was, relative to any other, at a stamp."""

import bisect
import itertools
import math
import re
from collections.abc import Sequence

import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.records import SECOND_NS
from egomem_ros.sensors.errors import SensorError
from egomem_ros.sensors.messages import Message, frame_name, frame_of, nanoseconds, stamp_of
from egomem_ros.sensors.poses.publishers import Publishers
from egomem_ros.sensors.settings import DEFAULTS, SensorSettings
from egomem_ros.sensors.sync.timeline import Timeline

Sample = tuple[float, ...]  # x, y, z, then a unit quaternion x, y, z, w

Z_UP_SUFFIX = "_z_up"
Z_UP_IN_Y_UP: Sample = (0.0, 0.0, 0.0, -math.sqrt(0.5), 0.0, 0.0, math.sqrt(0.5))
# The optical frame's pose in a frame that looks along z, along x or along -z, and in one that is rolled about z.
AXES = {
    "optical": np.eye(4),
    "body": np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]]),
    "opengl": np.diag([1.0, -1, -1, 1]),
    "upside_down": np.diag([-1.0, -1, 1, 1]),
    "rolled_left": np.array([[0.0, -1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]),
    "rolled_right": np.array([[0.0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]),
}
MAX_FRAMES = 10_000
_HISTORY_NS = 30 * SECOND_NS
_HISTORY_SAMPLES = 30_000
_MAX_LEAD_NS = 5 * SECOND_NS  # localisers date a correction ahead, by their transform tolerance
_OTHER_CLOCK_NS = 3 * SECOND_NS
_JUMP_METRES = 0.3  # off the course that the samples before were on,
_JUMP_SPEED = 3.0  # and by more metres a second than a head or a robot could swerve
_JUMP_RADIANS, _JUMP_TURN_RATE = 0.35, 6.0  # the same for a turn
_AT_ORIGIN = 0.08


class NoTransformError(SensorError):
    pass


class NotYetError(NoTransformError):
    """Messages that are still to come may supply the transform."""


class BrokenLinkError(NoTransformError):
    """What a link says, and what it said lately, cannot be believed until the user mends its publishers."""


def sample_of(position: Message, rotation: Message) -> Sample | None:
    """Returns None for the zeros and NaNs that trackers send when they are lost."""
    place, quaternion = (position.x, position.y, position.z), (rotation.x, rotation.y, rotation.z, rotation.w)
    norm = math.hypot(*quaternion)
    if not (0.5 < norm < 2 and math.isfinite(sum(place))):
        return None
    return *place, *(part / norm for part in quaternion)


def matrix_of(sample: Sequence[float]) -> Array:
    tx, ty, tz, x, y, z, w = sample
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), tx],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), ty],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), tz],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def interpolate(a: Sample, b: Sample, share: float) -> Sample:
    """Moves along the straight line and the shortest arc. A share over 1 extrapolates."""
    cosine = sum(p * q for p, q in zip(a[3:], b[3:]))
    angle = max(math.acos(min(abs(cosine), 1.0)), 1e-6)
    from_a = math.sin((1 - share) * angle) / math.sin(angle)
    from_b = math.copysign(1, cosine) * math.sin(share * angle) / math.sin(angle)
    place = (p + share * (q - p) for p, q in zip(a[:3], b[:3]))
    return *place, *(from_a * p + from_b * q for p, q in zip(a[3:], b[3:]))


def _angle(a: Sample, b: Sample) -> float:
    return 2 * math.acos(min(abs(sum(p * q for p, q in zip(a[3:], b[3:]))), 1.0))


def _from_origin(sample: Sample) -> float:
    """Returns metres and radians in one. Height and tilt do not count, as odometry takes those from its mount."""
    heading = matrix_of(sample)[:2, 0]
    return math.hypot(*sample[:2]) + abs(math.atan2(heading[1], heading[0]))


class TreeEdge:
    """The poses of one frame in its parent."""

    def __init__(
        self, parent: str, child: str, max_gap_ns: int, *, static: bool = False, stepped: bool = False
    ) -> None:
        self.parent, self.child = parent, child
        self.static = static
        self.stepped = stepped  # a localiser's correction, which holds until the next: it is never interpolated
        self.history: Timeline[Sample | None] = Timeline(_HISTORY_NS, 1 if static else _HISTORY_SAMPLES)
        self.publishers = Publishers(child)
        self.overruled = ""  # tells of a static transform of the same frame, which is ignored
        self._max_gap_ns = max_gap_ns

    def __str__(self) -> str:
        return f"{self.parent} -> {self.child}"

    def at(self, stamp_ns: int | None, patient: bool = False) -> Array:
        """Returns the pose at a stamp, or the newest for None. A patient caller will ask again after NotYetError."""
        stamps, samples = self.history.stamps, self.history.values
        self._check_publishers()
        if not stamps:
            raise NotYetError(f"{self} has not been published since the clock jumped back")
        if self.static or stamp_ns is None:
            return matrix_of(self._valid(samples[-1]))
        before = bisect.bisect_right(stamps, stamp_ns) - 1
        # After a silence, as at the start, a localiser's next correction is better than none or a stale one.
        silent = self.stepped and (before < 0 or stamp_ns - stamps[before] > _MAX_LEAD_NS)
        if silent and before + 1 < len(stamps) and stamps[before + 1] - stamp_ns <= _MAX_LEAD_NS:
            return matrix_of(self._valid(samples[before + 1]))
        if before < 0:
            raise NotYetError(self._out_of_reach(stamps[0] - stamp_ns))
        age_ns = stamp_ns - stamps[before]
        if age_ns and before == len(stamps) - 1:
            another_is_due = age_ns > 0.9 * self.history.period_ns(before)
            if not self.stepped or (patient and another_is_due):
                raise NotYetError(self._out_of_reach(-age_ns))
        if age_ns == 0 or self.stepped:
            return matrix_of(self._valid(samples[before]))
        return matrix_of(self._between(before, age_ns))

    def leaps(self, after_ns: int, until_ns: int) -> list[tuple[int, ...]]:
        """Returns the stamps of each sample to which the frame cannot have moved, after those of the two before it."""
        first, last = (bisect.bisect_right(self.history.stamps, stamp) for stamp in (after_ns, until_ns))
        return [tuple(self.history.stamps[at - 2 : at + 1]) for at in range(first, last) if self._jumps_to(at)]

    def restarts(self, after_ns: int, until_ns: int) -> bool:
        """Tells whether the link fell silent or was lost, and came back at its origin or out of reach."""
        stamps, samples = self.history.stamps, self.history.values
        first, last = (bisect.bisect_right(stamps, stamp) for stamp in (after_ns, until_ns))
        valid = [(at, sample) for at in range(max(first - 1, 0), last) if (sample := samples[at])]
        for (before, a), (after, b) in itertools.pairwise(valid):
            gap_ns = stamps[after] - stamps[before]
            if gap_ns > self._max_gap_ns or after > before + 1:
                too_far = math.dist(a[:3], b[:3]) > max(_JUMP_METRES, _JUMP_SPEED * gap_ns / SECOND_NS)
                if too_far or _from_origin(b) < _AT_ORIGIN < _from_origin(a) / 2:
                    return True
        return False

    def _check_publishers(self) -> None:
        if self.publishers.contested:
            conflict = self.publishers.conflict()
            raise BrokenLinkError(conflict) if conflict else NotYetError(f"{self} flips between two poses")
        if self.publishers.frozen and not self.stepped:
            raise BrokenLinkError(f"the stamps of {self} stand still while its pose changes; mend its publisher")

    def _out_of_reach(self, ahead_ns: int) -> str:
        seconds, far = abs(ahead_ns) / SECOND_NS, abs(ahead_ns) > _OTHER_CLOCK_NS
        clocks = "the camera and TF are on different clocks (see use_sim_time)"
        if ahead_ns > 0:
            return f"{self} begins {seconds:.2f} s after the image's stamp" + f", so {clocks}" * far
        ends = f"{self} ends {seconds:.2f} s before the image's stamp"
        return f"{ends}: it has stopped, is later than max_wait, or {clocks}" if far else f"{ends} (see max_wait)"

    def _between(self, before: int, age_ns: int) -> Sample:
        a, b = (self._valid(sample) for sample in self.history.values[before : before + 2])
        gap_ns = self.history.stamps[before + 1] - self.history.stamps[before]
        if gap_ns > self._max_gap_ns and math.dist(a, b) > 1e-3:
            raise NoTransformError(f"{self} has a gap of {gap_ns / SECOND_NS:.2f} s (see max_pose_gap)")
        if self._jumps_to(before + 1):
            raise NoTransformError(f"{self} jumps at the image's stamp")
        return interpolate(a, b, age_ns / gap_ns)

    def _jumps_to(self, at: int) -> bool:
        """Tells whether the frame cannot have moved as sample `at` says."""
        if at < 2:
            return False
        (t0, t1, t2), (a, b, c) = self.history.stamps[at - 2 : at + 1], self.history.values[at - 2 : at + 1]
        if a is None or b is None or c is None or t2 - t1 > self._max_gap_ns:
            return False
        seconds = (t2 - t1) / SECOND_NS
        metres, radians = max(_JUMP_METRES, _JUMP_SPEED * seconds), max(_JUMP_RADIANS, _JUMP_TURN_RATE * seconds)

        def is_far(sample: Sample) -> bool:
            return math.dist(sample[:3], c[:3]) > metres or _angle(sample, c) > radians

        return is_far(b) and is_far(interpolate(a, b, (t2 - t0) / (t1 - t0)))

    def _valid(self, sample: Sample | None) -> Sample:
        if sample is None:
            raise NoTransformError(f"{self} is zero or NaN: tracking is lost")
        return sample


Route = list[tuple[TreeEdge, bool]]  # each link with whether it is walked from parent to child


def pose_along(route: Route, stamp_ns: int | None, patient: bool = False) -> Array:
    pose = np.eye(4)
    for link, downwards in route:
        step = link.at(stamp_ns, patient)
        pose = pose @ (step if downwards else invert(step))
    return pose


def split_at_odometry(route: Route) -> tuple[Route, Route]:
    """Returns the part of a route that may jump, and the part that moves smoothly."""
    end = max((at + 1 for at, (link, _) in enumerate(route) if link.stepped), default=0)
    if all(link.static for link, _ in route[end:]):  # then it is the camera's own motion, whatever its name
        end = 0
    return route[:end], route[end:]


def z_up_link(y_up_world: str) -> TreeEdge:
    link = TreeEdge(y_up_world, y_up_world + Z_UP_SUFFIX, 0, static=True)
    link.history.add(0, Z_UP_IN_Y_UP)
    return link


class PoseTree:
    """What tf2 keeps, with its interpolation, except across a gap or a jump. It has no lock of its own."""

    def __init__(self, settings: SensorSettings = DEFAULTS) -> None:
        self.links: dict[str, TreeEdge] = {}  # by child
        self._max_gap_ns = nanoseconds(settings.max_pose_gap)
        self._odom_frame = frame_name(settings.odom_frame)

    def add(self, message: Message, static: bool = False) -> None:
        """Takes a TFMessage."""
        for item in message.transforms:
            parent, child = frame_of(item), frame_name(item.child_frame_id)
            if link := self._link_for(parent, child, static):
                sample = sample_of(item.transform.translation, item.transform.rotation)
                link.history.add(0 if static else stamp_of(item), sample)
                if sample and not static:
                    link.publishers.hear(parent, stamp_of(item), sample)

    def _link_for(self, parent: str, child: str, static: bool) -> TreeEdge | None:
        """Returns the link that a transform belongs to. The newest parent counts, but a moving one before a static."""
        old = self.links.get(child)
        if old and (old.parent, old.static) == (parent, static):
            return old
        if not (parent and child) or child in self.ancestry(parent) or len(self.links) >= MAX_FRAMES:
            return None
        if old and static and not old.static:
            old.overruled = _overruled(old, parent)
            return None
        stepped = child == self._odom_frame if self._odom_frame else _is_odom(child) and not is_body(parent)
        link = self.links[child] = TreeEdge(parent, child, self._max_gap_ns, static=static, stepped=stepped)
        if old:
            link.publishers, link.overruled = old.publishers, _overruled(link, old.parent) if old.static else ""
        return link

    def lookup(self, target: str, source: str, stamp_ns: int | None = None, patient: bool = False) -> Array:
        """Returns the 4x4 transform that takes points from `source` to `target`; from each link's newest for None."""
        target, source = frame_name(target), frame_name(source)
        if target == source:
            return np.eye(4)
        if source.endswith(Z_UP_SUFFIX) and source not in self.links:
            return self.lookup(target, source.removesuffix(Z_UP_SUFFIX), stamp_ns, patient) @ matrix_of(Z_UP_IN_Y_UP)
        if target.endswith(Z_UP_SUFFIX) and target not in self.links:
            return invert(self.lookup(source, target, stamp_ns, patient))
        return pose_along(self.route(target, source), stamp_ns, patient)

    def route(self, start: str, end: str) -> Route:
        up, down = self.ancestry(start), self.ancestry(end)
        if up[-1] != down[-1]:
            trees = " and ".join(" -> ".join(reversed(chain)) for chain in (up, down))
            raise NotYetError(
                f"TF does not join {start} to {end}: it has {trees}, and no link to {down[-1]} (is /tf_static there?)"
            )
        climb = [(self.links[frame], False) for frame in up if frame not in down]
        return climb + [(self.links[frame], True) for frame in reversed(down) if frame not in up]

    def ancestry(self, frame: str) -> list[str]:
        """Returns a frame, its parent, and so on to the root."""
        chain = [frame]
        while chain[-1] in self.links:
            chain.append(self.links[chain[-1]].parent)
        return chain

    def rewind(self, old_ns: int, new_ns: int) -> None:
        for link in self.links.values():
            if not link.static:
                link.history.rewind(old_ns, new_ns)


def _overruled(link: TreeEdge, static_parent: str) -> str:
    if static_parent == link.parent:
        return f"{link} has two publishers in TF; the static one is ignored"
    return f"{link.child} has two parents in TF; {link.parent} is used, and the static {static_parent} is ignored"


def is_body(frame: str) -> bool:
    """Tells by its name that a frame is part of the robot, and so cannot be a world."""
    return frame.endswith(("_link", "footprint", "body", "base")) or is_optical(frame)


def is_optical(frame: str) -> bool:
    return "optical" in frame.lower()


def is_z_down(world: str) -> bool:
    """Tells a north-east-down or forward-right-down world by its name, which REP 103 ends with _ned."""
    return bool({"ned", "frd"} & set(re.split("[^a-z]+", world.lower())))


def _is_odom(frame: str) -> bool:
    return "odom" in frame.rpartition("/")[2].lower()

"""Mapping sessions, and the maps that they lie in. Only this module decides that a stored position changes.

A session begins in a map of its own, and two maps become one when `alignment` has found the same objects in both.
Until then, a session with a `map_id` only claims to be in the map of that name: the positions there are trusted, but
what the session sees changes none of them. A robot that has just booted may not yet know where it is.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import Array, invert
from egomem_ros.records import Correction, Percept, Revision, Session
from egomem_ros.tracking.clock import Clock
from egomem_ros.tracking.jumps import Jump, Way

REPEAT_SECONDS = 30.0  # within which another camera's equal correction is the same one
TRANSIT_SECONDS = 3.0  # for which another camera's percepts from before a correction may still arrive
MISLAID_WAY = 15.0  # metres; no robot comes so far with a wrong pose, so it is the named map's origin that has changed


@dataclass
class _Applied:
    """A correction that other cameras may yet report."""

    time: float
    stamp_ns: int
    ends: Array  # its first and last transform
    cameras: set[str]  # that have reported it


class Maps:
    def __init__(self, map_id: str, sessions: Sequence[Session], clock: Clock) -> None:
        self._map_id, self._clock = map_id, clock
        self._sessions = {session.session_id: session for session in sessions}
        self.current = sessions[-1] if sessions else Session(0, 0, "", "")
        self._changed: dict[int, Session] = {}
        self._streams: dict[str, tuple[int, int, int]] = {}  # each camera's stream id, epoch and pose epoch
        self._applied: deque[_Applied] = deque(maxlen=16)
        self._ways: dict[str, Way] = {}  # by camera, in the current session
        self._jump: Jump | None = None  # that began the current session
        self._mislaid: tuple[int, Array] | None = None  # a session of the named map, and that map's pose in this one
        self.began = clock.now  # the current session

    def update(self, percept: Percept) -> list[Revision]:
        """Begins a session if the percept breaks with the last, and returns what it revises."""
        revisions = [Revision((self.current.session_id,), None)] if percept.disowned else []
        revisions += self._begin_session(percept)
        if percept.pose is not None:
            way = self._ways.setdefault(percept.camera, Way())
            way.add(percept.stamp_ns, percept.pose)
            if self._mislaid and way.length > MISLAID_WAY:
                revisions += self._merge(*self._mislaid, self._map_id)
        if percept.correction and self._is_news(percept, percept.correction):
            revisions.append(Revision(self._session_ids(self.current.map_number), percept.correction))
        if percept.world_frame not in ("", self.current.frame_id):
            self._rewrite(self.current.map_number, replace(self.current, frame_id=percept.world_frame))
        return revisions

    def trusted(self, percept: Percept) -> Percept:
        """Returns the percept, without positions if it is from before a correction that another camera has brought."""
        if not any(percept.stamp_ns <= each.stamp_ns for each in self._unreported_by(percept.camera, TRANSIT_SECONDS)):
            return percept
        observations = tuple(replace(each, position=None, surface=None, bearing=None) for each in percept.observations)
        return replace(percept, observations=observations, pose=None)

    def number(self, session_id: int) -> int:
        """Returns the map that a session lies in."""
        return self._sessions[session_id].map_number

    def are_one(self, session_id: int, other_id: int) -> bool:
        return self.number(session_id) == self.number(other_id)

    def is_current(self, session_id: int) -> bool:
        return self.number(session_id) == self.current.map_number

    def is_claimed(self, session_id: int) -> bool:
        """Tells whether a session lies in another map that has the current one's name and frame."""
        other, current = self._sessions[session_id], self.current
        named_alike = bool(other.map_id) and (other.map_id, other.frame_id) == (current.map_id, current.frame_id)
        return named_alike and not self.is_current(session_id)

    def claimed(self) -> int | None:
        """Returns a session of the map that the current one claims to be."""
        return next(filter(self.is_claimed, self._sessions), None) if self.current.map_id else None

    def may_be_current(self, session_id: int) -> bool:
        """Maps that the user has named differently are different places."""
        return len({self._sessions[session_id].map_id, self.current.map_id or self._map_id} - {""}) < 2

    def jump_from(self, session_id: int) -> Array | None:
        """Returns the jump that led from a session's map to the current one, if one did."""
        jump = self._jump
        return jump.transform if jump and self.number(jump.session_id) == self.number(session_id) else None

    def join(self, session_id: int, pose: Array, seen_ns: int = 0) -> list[Revision]:
        """Makes one map of the session's and the current one. `pose` takes the former's coordinates to the latter's.

        The objects that gave the pose were seen in that session, at about `seen_ns`.
        """
        other, in_place = self._sessions[session_id], np.allclose(pose, np.eye(4))
        if other.map_id and other.map_id == self._map_id and not in_place:
            # A named map keeps its origin, so it is the robot's pose that is wrong.
            self._mislaid = session_id, pose
            self._rewrite(self.current.map_number, replace(self.current, map_id=""))
            return []
        # A name stands for an origin, so it does not pass to another one.
        return self._merge(session_id, pose, self.current.map_id or (other.map_id if in_place else ""), seen_ns)

    def take_changes(self) -> tuple[Session, ...]:
        changed, self._changed = self._changed, {}
        return tuple(changed[session_id] for session_id in sorted(changed))

    def _merge(self, session_id: int, pose: Array, map_id: str, seen_ns: int = 0) -> list[Revision]:
        moved, jump = self._session_ids(self.number(session_id)), self._jump
        revisions = [Revision(moved, Correction.rigid(pose))]
        if jump and jump.session_id in moved:
            if not self._map_id:  # on a saved map, the localiser lets no drift build up
                own, earlier = jump.spread(pose, seen_ns if session_id == jump.session_id else None)
                others = tuple(each for each in moved if each != jump.session_id)
                revisions = [Revision((jump.session_id,), own), Revision(others, Correction.rigid(earlier))]
                revisions = [revision for revision in revisions if revision.session_ids]
        elif not jump and not np.allclose(pose, np.eye(4)):
            # A robot may boot with a wrong pose. That is as if it had jumped there, and may yet be taken back.
            jump = self._jump = Jump(session_id, pose, Way())
        if jump:
            jump.applied += revisions
        if self._mislaid and self._mislaid[0] in moved:
            self._mislaid = None
        self._unite(session_id, map_id)
        return revisions

    def _unite(self, session_id: int, map_id: str) -> None:
        numbers = self.number(session_id), self.current.map_number
        joined = replace(self.current, map_number=min(numbers), map_id=map_id)
        for number in numbers:
            self._rewrite(number, joined)

    def _begin_session(self, percept: Percept) -> list[Revision]:
        stream, last = (percept.stream_id, percept.epoch, percept.pose_epoch), self._streams.get(percept.camera)
        self._streams[percept.camera], frame_id = stream, self.current.frame_id
        if last is None or last[0] != stream[0]:
            return [] if self._clock.hears_others(percept.camera) else self._break(percept)
        if last[2] != stream[2] and percept.jump is not None:
            return self._follow_jump(percept) if self._is_news(percept, Correction.rigid(percept.jump)) else []
        renamed = percept.world_frame and frame_id not in ("", percept.world_frame) and not percept.correction
        if last[2] != stream[2] or percept.disowned or renamed:
            return self._break(percept)
        if last[1] != stream[1]:  # only the clock has jumped, and key frames are known by their stamps
            self._add(replace(self.current, session_id=self.current.session_id + 1))
        return []

    def _follow_jump(self, percept: Percept) -> list[Revision]:
        assert percept.jump is not None
        earlier, jump = self._jump, Jump(self.current.session_id, percept.jump, self._ways.get(percept.camera, Way()))
        if earlier and jump.takes_back(earlier):
            return self._come_back(earlier, jump)
        if self._session_ids(self.current.map_number) == (self.current.session_id,):
            # Nothing has borne this session's claim out, and now its own localiser contradicts it.
            self._rewrite(self.current.map_number, replace(self.current, map_id=""))
        revisions = self._break(percept)
        self._jump = jump
        return revisions

    def _come_back(self, earlier: Jump, jump: Jump) -> list[Revision]:
        """Undoes all that followed from a false relocalisation, and brings home what was seen meanwhile."""
        undone = [Revision(each.session_ids, each.correction.inverse()) for each in earlier.applied if each.correction]
        restored = {session_id for each in undone for session_id in each.session_ids}
        astray = tuple(each for each in self._session_ids(self.current.map_number) if each not in restored)
        self._unite(earlier.session_id, self._sessions[earlier.session_id].map_id or self._map_id)
        self._add(replace(self.current, session_id=self.current.session_id + 1))
        return [*undone, Revision(astray, Correction.rigid(jump.transform))]

    def _break(self, percept: Percept) -> list[Revision]:
        """Begins a session in a map of its own. If the last had a wrong pose in the named map, that is put right."""
        revisions = []
        if self._mislaid:
            session_id, pose = self._mislaid
            revisions = [Revision(self._session_ids(self.current.map_number), Correction.rigid(invert(pose)))]
            self._unite(session_id, self._map_id)
        elif self.claimed() is not None:  # and nothing bore that out
            self._rewrite(self.current.map_number, replace(self.current, map_id=""))
        session_id = self.current.session_id + 1
        self._add(Session(session_id, session_id, self._map_id, percept.world_frame))
        return revisions

    def _add(self, session: Session) -> None:
        self.current = self._sessions[session.session_id] = self._changed[session.session_id] = session
        self._ways, self._jump, self._mislaid, self.began = {}, None, None, self._clock.now

    def _rewrite(self, map_number: int, model: Session) -> None:
        """Puts a map's sessions into the model's map."""
        for session_id in self._session_ids(map_number):
            self._sessions[session_id] = self._changed[session_id] = replace(model, session_id=session_id)
        self.current = self._sessions[self.current.session_id]

    def _session_ids(self, map_number: int) -> tuple[int, ...]:
        return tuple(session_id for session_id, each in self._sessions.items() if each.map_number == map_number)

    def _is_news(self, percept: Percept, correction: Correction) -> bool:
        """Every camera reports a correction, and it must be applied once."""
        ends = correction.transforms[[0, -1]]
        for applied in self._unreported_by(percept.camera, REPEAT_SECONDS):
            if np.allclose(applied.ends, ends, atol=0.01):
                applied.cameras.add(percept.camera)
                return False
        self._applied.append(_Applied(self._clock.now, percept.stamp_ns, ends, {percept.camera}))
        return True

    def _unreported_by(self, camera: str, seconds: float) -> list[_Applied]:
        """Returns the corrections of the last `seconds` that only other cameras have brought."""
        return [each for each in self._applied if self._clock.now - each.time < seconds and camera not in each.cameras]

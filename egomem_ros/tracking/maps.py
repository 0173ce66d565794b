"""Mapping sessions, and the maps that they lie in. Only this module decides that a stored position changes.

A session begins in a map of its own unless `map_id` says where it is. Two maps become one when `alignment` has found
the same objects in both.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from egomem_ros.geometry import Array
from egomem_ros.records import Correction, Percept, Revision, Session
from egomem_ros.tracking.clock import Clock

REPEAT_SECONDS = 30.0  # within which another camera's equal correction is the same one
TRANSIT_SECONDS = 3.0  # for which another camera's percepts from before a correction may still arrive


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

    def update(self, percept: Percept) -> list[Revision]:
        """Begins a session if the percept breaks with the last, and returns what it revises."""
        revisions = [Revision((self.current.session_id,), None)] if percept.disowned else []
        self._begin_session(percept)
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

    def may_be_current(self, session_id: int) -> bool:
        """Maps that the user has named differently are different places."""
        return len({self._sessions[session_id].map_id, self.current.map_id} - {""}) < 2

    def join(self, session_id: int, pose: Array) -> Revision:
        """Makes one map of the session's and the current one. `pose` takes the former's coordinates to the latter's."""
        other, current = self._sessions[session_id], self.current
        revision = Revision(self._session_ids(other.map_number), Correction(np.zeros(1, np.int64), pose[None]))
        # A name stands for an origin, so it does not pass to another one.
        map_id = current.map_id or (other.map_id if np.allclose(pose, np.eye(4)) else "")
        joined = replace(current, map_number=min(other.map_number, current.map_number), map_id=map_id)
        for number in (other.map_number, current.map_number):
            self._rewrite(number, joined)
        return revision

    def take_changes(self) -> tuple[Session, ...]:
        changed, self._changed = self._changed, {}
        return tuple(changed[session_id] for session_id in sorted(changed))

    def _begin_session(self, percept: Percept) -> None:
        stream, last = (percept.stream_id, percept.epoch, percept.pose_epoch), self._streams.get(percept.camera)
        self._streams[percept.camera], frame_id = stream, self.current.frame_id
        session_id = self.current.session_id + 1
        session = Session(session_id, session_id, self._map_id, percept.world_frame)  # in a map of its own
        if last is None or last[0] != stream[0]:
            if not self._clock.hears_others(percept.camera):
                self._add(self._in_named_map(session))
        elif (
            last[2] != stream[2]
            or percept.disowned
            or (percept.world_frame and frame_id not in ("", percept.world_frame) and not percept.correction)
        ):
            self._add(session)
        elif last[1] != stream[1]:  # only the clock has jumped, and key frames are known by their stamps
            self._add(replace(self.current, session_id=session_id))

    def _in_named_map(self, session: Session) -> Session:
        for other in self._sessions.values():
            if session.map_id and other.map_id == session.map_id and session.frame_id in ("", other.frame_id):
                return replace(other, session_id=session.session_id)
        return session

    def _add(self, session: Session) -> None:
        self.current = self._sessions[session.session_id] = self._changed[session.session_id] = session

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

"""Works out how much of a mapping session was wrong, once known objects have been seen after the jump that ended it.

The jump says where the session's end lies in the new frame, and the objects say where the key frames that saw them lie.
If drift can explain the difference, it is spread over the way between, and back to the start of the session.
"""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

from egomem_ros.geometry import Array, invert, part_of, shifts
from egomem_ros.records import Correction, Revision

STEP = 0.2  # metres by which the camera's surroundings shift between two marks on the way
MAX_MARKS = 20_000
RETURN, RETURN_SHARE = (0.15, 1.0), 0.4  # how far off a localiser that has come back may be: metres, and of the jump
ORDINARY_STEP = 0.35  # metres
DRIFT_SHARE, MAX_DRIFT = 0.15, 1.5  # of the way, and metres


class Way:
    """How far one camera has come in a session."""

    def __init__(self) -> None:
        self.marks: deque[tuple[int, float, Array]] = deque(maxlen=MAX_MARKS)  # stamp, travel and pose

    @property
    def length(self) -> float:
        return self.marks[-1][1] if self.marks else 0.0

    def add(self, stamp_ns: int, pose: Array) -> None:
        step = float(shifts(pose @ invert(self.marks[-1][2]), self.marks[-1][2])) if self.marks else 0.0
        if step >= STEP or not self.marks:
            self.marks.append((stamp_ns, self.length + step, pose))


@dataclass
class Jump:
    session_id: int  # that it ended
    transform: Array  # from that session's frame to the next one's, if the odometry was right
    way: Way  # of that session
    applied: list[Revision] = field(default_factory=list)  # to that session's map, since

    def takes_back(self, earlier: "Jump") -> bool:
        """Tells whether the localiser has returned to where it was before the jump before."""
        if not self.way.marks:
            return False
        there, back = (
            shifts(each, self.way.marks[-1][2]) for each in (self.transform, earlier.transform @ self.transform)
        )
        return bool(back < min(max(RETURN[0], RETURN_SHARE * there), RETURN[1]))

    def spread(self, found: Array, seen_ns: int | None) -> tuple[Correction, Array]:
        """Returns the session's correction, and that of the sessions before it in its map.

        `found` is the transform of the objects, which the session saw at `seen_ns`; None if an earlier one did.
        """
        if not self.way.marks:
            return Correction.rigid(found), found
        stamps, travel, poses = (np.array(column) for column in zip(*self.way.marks))
        at = 0 if seen_ns is None else int(np.abs(stamps - seen_ns).argmin())
        before, after = travel[at] - travel[0], travel[-1] - travel[at]
        first = np.eye(4) if _is_drift(found, poses[at], before) else found
        last = self.transform if _is_drift(self.transform @ invert(found), found @ poses[-1], after) else found
        # Earlier sessions lie where the localiser is right on average, so its ordinary error does not move them.
        earlier = np.eye(4) if shifts(found, poses[at]) < ORDINARY_STEP else first
        if first is found and last is found:
            return Correction.rigid(found), earlier
        shares = np.abs(travel - travel[at]) / np.maximum(np.where(travel < travel[at], before, after), STEP)
        ends = [first] * at + [last] * (len(travel) - at)
        transforms = [
            found @ pose @ part_of(invert(found @ pose) @ end @ pose, share) @ invert(pose)
            for end, share, pose in zip(ends, shares, poses)
        ]
        return Correction(stamps, np.array(transforms)), earlier


def _is_drift(error: Array, pose: Array, travel: float) -> bool:
    return bool(shifts(error, pose) < min(DRIFT_SHARE * travel, MAX_DRIFT))

"""Numbers the stretches within which poses can be compared with each other."""

from egomem_ros.geometry import Array


class Epochs:
    """An epoch begins with its first pose, so none is empty."""

    def __init__(self) -> None:
        self.number = 0
        self._has_poses = self._ended = self._disowned = False
        self._jump: Array | None = None

    def add_pose(self) -> Array | None:
        """Returns the jump that led to this pose's epoch, if the pose is its first and nothing else has happened."""
        self.number += self._ended
        jump, self._jump, self._has_poses, self._ended = self._jump, None, True, False
        return jump

    def end(self, disown: bool = False, jump: Array | None = None) -> None:
        self._jump = jump if self._has_poses and not self._ended else None
        self._ended |= self._has_poses
        if disown and self._has_poses:
            self._has_poses, self._disowned = False, True

    def take_disowning(self) -> bool:
        """Says, once, that the epoch's poses were disowned."""
        disowned, self._disowned = self._disowned, False
        return disowned

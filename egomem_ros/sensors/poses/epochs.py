"""Numbers the stretches within which poses can be compared with each other."""


class Epochs:
    """An epoch begins with its first pose, so none is empty."""

    def __init__(self) -> None:
        self.number = 0
        self._has_poses = self._ended = False

    def add_pose(self) -> None:
        self.number += self._ended
        self._has_poses, self._ended = True, False

    def end(self) -> None:
        self._ended |= self._has_poses

    def disown(self) -> bool:
        """Ends the epoch, and says whether it has poses that were not yet taken back."""
        self.end()
        had_poses, self._has_poses = self._has_poses, False
        return had_poses

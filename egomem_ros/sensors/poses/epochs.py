"""Numbers the stretches within which poses can be compared with each other."""


class Epochs:
    """An epoch begins with its first pose, so none is empty."""

    def __init__(self) -> None:
        self.number = 0
        self._has_poses = self._ended = self._disowned = False

    def add_pose(self) -> None:
        self.number += self._ended
        self._has_poses, self._ended = True, False

    def end(self, disown: bool = False) -> None:
        self._ended |= self._has_poses
        if disown and self._has_poses:
            self._has_poses, self._disowned = False, True

    def take_disowning(self) -> bool:
        """Says, once, that the epoch's poses were disowned."""
        disowned, self._disowned = self._disowned, False
        return disowned

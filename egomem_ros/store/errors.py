"""Errors of the memory."""

from egomem_ros.errors import EgomemError


class StoreError(EgomemError):
    """The memory file cannot be opened, read or written."""


class DiskError(StoreError):
    """The fault lies with the disk or the file, and not with what was to be written, so that can be tried again."""


class DisplacedError(DiskError):
    """The open file is no longer the one at the memory's path."""


class QueryError(EgomemError):
    """A question that cannot be answered as it was asked."""


class UnknownObjectError(QueryError):
    MESSAGE = "there is no object {} in the memory"

    def __init__(self, object_id: int) -> None:
        super().__init__(self.MESSAGE.format(object_id))


class EvictedObjectError(UnknownObjectError):
    MESSAGE = "object {} was evicted, to keep the memory within budget_mb"


class LostHistoryError(UnknownObjectError):
    MESSAGE = "where object {} was then is no longer known"

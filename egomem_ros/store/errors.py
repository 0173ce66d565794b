"""Errors of the memory."""

from egomem_ros.errors import EgomemError


class StoreError(EgomemError):
    """The memory file cannot be opened, read or written."""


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

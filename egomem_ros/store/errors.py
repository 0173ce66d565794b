"""Errors of the memory."""

from egomem_ros.errors import EgomemError


class StoreError(EgomemError):
    """The memory file cannot be opened, read or written."""


class QueryError(EgomemError):
    """A question that cannot be answered as it was asked."""


class UnknownObjectError(QueryError):
    def __init__(self, object_id: int) -> None:
        super().__init__(f"there is no object {object_id} in the memory")

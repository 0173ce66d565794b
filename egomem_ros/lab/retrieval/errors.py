"""Errors of retrieval's training and benchmark."""

from egomem_ros.errors import EgomemError


class DataError(EgomemError):
    pass

"""Errors of training and of the benchmarks."""

from egomem_ros.errors import EgomemError


class DataError(EgomemError):
    """What to train or measure on is lacking, or cannot be read."""

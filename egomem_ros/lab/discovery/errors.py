"""Errors of training the discoverer."""

from egomem_ros.errors import EgomemError


class TrainingError(EgomemError):
    """The training cannot start, or has gone astray."""

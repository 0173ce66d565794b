"""Errors of the tracker's training and benchmark."""

from egomem_ros.errors import EgomemError


class DataError(EgomemError):
    """Videos to train or measure on are lacking, or cannot be read."""

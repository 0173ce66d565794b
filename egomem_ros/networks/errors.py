"""Errors of the networks."""

from egomem_ros.errors import EgomemError


class ModelError(EgomemError):
    """A model cannot be fetched, loaded or run."""

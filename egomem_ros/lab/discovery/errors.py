"""Errors of training and measuring the discoverer."""

from egomem_ros.errors import EgomemError


class DiscoveryError(EgomemError):
    """A training or a benchmark cannot start, or has gone astray."""

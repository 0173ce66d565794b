"""Errors of the tracker."""

from egomem_ros.errors import EgomemError


class TrackerError(EgomemError):
    pass

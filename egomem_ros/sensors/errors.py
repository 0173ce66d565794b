"""The errors of the sensors package."""

from egomem_ros.errors import EgomemError


class SensorError(EgomemError):
    """The inputs cannot give right frames until the user changes something."""


class DamagedMessageError(SensorError):
    """One message cannot be read. The next may well be sound."""


class RecordingError(EgomemError):
    pass


class PhotoError(EgomemError):
    pass

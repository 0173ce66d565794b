from egomem_ros.errors import EgomemError


class SimulatorError(EgomemError):
    """The simulator lacks something to build or draw a scene with."""

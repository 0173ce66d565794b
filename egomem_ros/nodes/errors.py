"""The errors of the nodes and their client."""

from egomem_ros.errors import EgomemError


class NodeError(EgomemError):
    pass


class UnknownFrameError(NodeError):
    pass

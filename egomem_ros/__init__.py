"""A memory of where things are, for robots and headsets."""

from pkgutil import extend_path

# The generated `msg` and `srv` packages live in the workspace's copy of this package.
__path__ = extend_path(__path__, __name__)
__version__ = "0.1.0"

"""A memory of where things are, for robots and headsets."""

import os
from pkgutil import extend_path

# Our matrices and images are small, and idle threads spin on the cores that the networks need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

# The generated `msg` and `srv` packages live in the workspace's copy of this package.
__path__ = extend_path(__path__, __name__)
__version__ = "0.3.0"

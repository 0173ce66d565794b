"""Jobs for the tests. Workers import them, so they cannot stand in a test module."""

import os
import signal
import time
from functools import partial

from egomem_ros.batch import Job
from egomem_ros.errors import EgomemError


def act(how, folder=None):
    if folder:
        (folder / "output").write_text(how)
    if how == "refuse":
        raise EgomemError("this is no bag")
    if how == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if how == "fault":
        raise KeyError("oops")
    if how == "hang":
        time.sleep(600)
    return {"how": how, "pid": os.getpid(), "cores": sorted(os.sched_getaffinity(0))}


def jobs(**hows):
    return {name: Job(partial(act, how), how) for name, how in hows.items()}

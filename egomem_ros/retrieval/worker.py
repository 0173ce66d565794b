"""Runs the text model in a child process, as loading it holds the interpreter for seconds."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection

import numpy as np

from egomem_ros.errors import explain
from egomem_ros.geometry import Array
from egomem_ros.networks.errors import ModelError
from egomem_ros.settings import Settings


class Worker:
    """Calls the methods of a `TextModel`. `close` also ends a wait in another thread."""

    def __init__(self, settings: Settings, niceness: int) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-m", __name__, str(theirs.fileno()), str(niceness)]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
        self._connection = Connection(ours.detach())
        self._settings, self._turn = settings, threading.Lock()

    def ask(self, method: str, argument: object) -> Array:
        with self._turn:
            try:
                self._connection.send((self._settings, method, argument))
                failure, result = self._connection.recv()
            except (EOFError, OSError):
                failure = "the text model's process has ended; it may have run out of RAM"
        if failure:
            raise ModelError(failure)
        return np.asarray(result)

    def close(self) -> None:
        if self._process.poll() is None:
            self._process.kill()
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # any export that it has started
        self._process.wait()
        with self._turn:
            self._connection.close()


def _serve(connection: Connection) -> None:
    """Ends with the parent, whose side of the connection then closes."""
    from egomem_ros.retrieval.text_model import TextModel

    model = cache(TextModel)
    try:
        while True:
            settings, method, argument = connection.recv()
            connection.send(("", getattr(model(settings), method)(argument)))
    except Exception as error:
        connection.send((explain(error), None))


if __name__ == "__main__":
    # A group of its own spares it Ctrl-C. A session would too, but Linux shares the CPU between those, niceness or not.
    os.setpgrp()
    os.nice(int(sys.argv[2]))
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))

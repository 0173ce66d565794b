"""Runs one of the text model's encoders in a child process, as loading it holds the interpreter for seconds."""

import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from egomem_ros.errors import explain
from egomem_ros.geometry import Array
from egomem_ros.networks.errors import ModelError
from egomem_ros.settings import Settings


class Worker:
    """Call `load` once, and then call it as you would the encoder. `close` also ends a wait in another thread."""

    def __init__(self, encoder: str, niceness: int) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-m", __name__, str(theirs.fileno()), encoder, str(niceness)]
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
        self._connection = Connection(ours.detach())
        self._turn = threading.Lock()

    def load(self, settings: Settings) -> None:
        self._ask(settings)

    def __call__(self, subject: str | bytes) -> Array:
        embedding: Array = self._ask(subject)
        return embedding

    def close(self) -> None:
        if self._process.poll() is None:
            self._process.kill()
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)  # any export that it has started
        self._process.wait()
        with self._turn:
            self._connection.close()

    def _ask(self, request: object) -> Any:
        with self._turn:
            try:
                self._connection.send(request)
                failure, result = self._connection.recv()
            except (EOFError, OSError):
                failure = "the text model's process has ended; it may have run out of RAM"
        if failure:
            raise ModelError(failure)
        return result


def _serve(connection: Connection, name: str) -> None:
    """Ends with the parent, whose side of the connection then closes."""
    from egomem_ros.retrieval import text_model

    try:
        encoder = getattr(text_model, name)(connection.recv())
        connection.send(("", None))
        while True:
            connection.send(("", encoder(connection.recv())))
    except Exception as error:
        connection.send((explain(error), None))


if __name__ == "__main__":
    # A group of its own spares it Ctrl-C. A session would too, but Linux shares the CPU between those, niceness or not.
    os.setpgrp()
    os.nice(int(sys.argv[3]))
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])), sys.argv[2])

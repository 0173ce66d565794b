"""`egomem serve`: shows the memory as a live page, on which one can search, name and correct."""

import argparse
import ipaddress
import os
import re
import secrets
import socket
import sys
from contextlib import closing, nullcontext

import uvicorn

from egomem_ros.cli.asking import add_labelling, add_source, reader, writer
from egomem_ros.errors import EgomemError
from egomem_ros.memory.finder import Finder
from egomem_ros.views.page.corrections import Corrections
from egomem_ros.views.page.live import LiveMemory
from egomem_ros.views.page.server import application

KEY_VARIABLE = "EGOMEM_PAGE_KEY"  # not a flag, which other users could read in the list of processes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_source(parser)
    add_labelling(parser)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, default=8642, help="0 takes any free one (default: 8642)")


def run(args: argparse.Namespace) -> None:
    key = os.environ.get(KEY_VARIABLE) or secrets.token_urlsafe(18)
    if not re.fullmatch(r"[A-Za-z0-9_-]{16,}", key):
        raise EgomemError(f"{KEY_VARIABLE} must be 16 or more letters, digits, hyphens and underscores")
    with _listen(args.host, args.port) as listener, reader(args) as source:
        if isinstance(source, Finder):
            file, corrections = source.settings.memory.path, Corrections(lambda: writer(args))
            source.warm_up_text()  # labels come as the page is being used
        else:
            from egomem_ros.nodes.tools.memory_file import memory_file

            file, corrections = memory_file(source.node), Corrections(lambda: nullcontext(source))
        with closing(LiveMemory(file)) as live:
            live.summary()  # a file that cannot be read is told of here, and not on the page
            names = _announce(listener, args.host, key)
            app = application(live, source.find, corrections, key, names)
            config = uvicorn.Config(
                app,
                access_log=False,  # it would hold the key
                log_config=None,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                timeout_graceful_shutdown=5,
            )
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise EgomemError("--port must be from 0 to 65535")
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise EgomemError(f"cannot listen on {host}, port {port}: {cause}; give another --port or --host") from None


def _announce(listener: socket.socket, host: str, key: str) -> list[str]:
    """Prints the page's address. Returns the host names by which it may be asked for."""
    bound, port = listener.getsockname()[:2]
    address, names = ipaddress.ip_address(bound), ["localhost", host]
    if not address.is_loopback:
        names += [socket.gethostname(), f"{socket.gethostname()}.local"]
        print("egomem: the page is not encrypted, so serve it only to a network that you trust", file=sys.stderr)
    shown = socket.gethostname() if address.is_unspecified else f"[{host}]" if ":" in host else host
    print(f"http://{shown}:{port}/#key={key}", flush=True)
    return names

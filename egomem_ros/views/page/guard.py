"""Lets only the owner's own page ask the server.

Any site that the owner visits can make the browser send requests to loopback, and any user of the machine can connect
to it. So a request must name this host, come from this page, and carry a key that only the owner has been shown.
"""

import ipaddress
import secrets
from collections.abc import Collection

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HEADERS = {
    "Cache-Control": "no-store",  # a forgotten thing's pictures must not live on in the browser's cache
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The key is no cookie, as a browser would send that to every port of the host, and so to other users' servers."""

    def __init__(self, app: ASGIApp, key: str, host_names: Collection[str]) -> None:
        self._app, self._key, self._host_names = app, key.encode(), {name.lower() for name in host_names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = self._refusal(HTTPConnection(scope))
        app = JSONResponse({"code": "refused", "message": refusal}, 403) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> str:
        host = request.headers.get("host", "").lower()
        if not self._is_ours(host):
            return "this server does not go by that name; open the address that egomem serve printed"
        origin, site = request.headers.get("origin"), request.headers.get("sec-fetch-site", "none")
        if origin not in (None, f"http://{host}") or site not in ("same-origin", "none"):
            return "requests from other sites are refused; paste the address that egomem serve printed"
        given = request.query_params.get("key", "").encode()
        if request.scope["path"] != "/" and not secrets.compare_digest(given, self._key):  # the bare page holds no data
            return "the key is missing or out of date; open the address that egomem serve printed"
        return ""

    def _is_ours(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but it cannot own one of our addresses."""
        name, _, port = host.rpartition(":")
        name = name if port.isdigit() else host
        try:
            ipaddress.ip_address(name.removeprefix("[").removesuffix("]"))
        except ValueError:
            return name in self._host_names
        return True

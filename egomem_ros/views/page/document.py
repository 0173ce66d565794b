"""Puts the page together as one HTML document. What comes from the memory reaches it as JSON, and stays text."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

SCRIPTS = "dom", "sources", "map", "lists", "detail", "camera", "corrections", "app"


def document(data: dict[str, Any] | None) -> str:
    """Without data, the page asks the server that it came from."""
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in SCRIPTS)])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    reach = "img-src data:" if data else "img-src 'self' data: blob:; connect-src 'self'"
    policy = f"default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'unsafe-inline'; {reach}"
    return Template(_asset("page.html")).substitute(
        policy=f"{policy}; script-src 'sha256-{digest}'",
        style=_asset("page.css"),
        data=json.dumps(data).replace("<", r"\u003c"),
        script=script,
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets").joinpath(name).read_text("utf-8")

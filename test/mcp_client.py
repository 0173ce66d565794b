"""Calls `egomem mcp` through the SDK's own client."""

import asyncio
import os
import sys

import pytest


def call_tools(words, calls, **variables):
    """Returns the tools' names, and the result of each pair of a name and arguments."""
    mcp = pytest.importorskip("mcp")
    arguments = ["-m", "egomem_ros", "mcp", *map(str, words)]

    async def talk():
        server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=os.environ | variables)
        async with mcp.Client(server) as client:
            tools = (await client.list_tools()).tools
            return [tool.name for tool in tools], [await client.call_tool(*call) for call in calls]

    return asyncio.run(talk())

"""A `tracedb mcp` behind the official client library. The binary's path is the first argument."""

import base64
import contextlib
import json
import subprocess
import sys
from collections.abc import AsyncIterator
from typing import Any

from mcp import Client, StdioServerParameters


class Agent:
    def __init__(self, client: Client) -> None:
        self.client = client
        self.png = b""

    async def __call__(self, tool: str, /, **arguments: Any) -> Any:
        result = await self.client.call_tool(tool, arguments)
        text, *images = result.content
        assert not result.is_error, (tool, arguments, text)
        assert json.loads(text.text) == result.structured_content
        self.png = base64.b64decode(images[0].data) if images else b""
        return result.structured_content

    async def refused(self, tool: str, /, **arguments: Any) -> str:
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, (tool, arguments, result)
        return str(result.content[0].text)


@contextlib.asynccontextmanager
async def agent(folder: str) -> AsyncIterator[Agent]:
    server = StdioServerParameters(command=sys.argv[1], args=["mcp", folder])
    async with Client(server) as client:
        yield Agent(client)


def require_replay(*runs: str) -> None:
    for run in runs:
        subprocess.run([sys.argv[1], "replay", run], check=True, stdout=subprocess.DEVNULL)

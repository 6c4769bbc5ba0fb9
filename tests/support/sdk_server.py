"""A server of the current protocol, made with the official SDK. Given a port, it speaks HTTP."""

import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server, notes = MCPServer("notes"), {}


@server.tool()
def add(text: str) -> dict[str, int]:
    notes[os.getpid()] = text
    return {"id": os.getpid()}


@server.tool()
def get(id: int) -> str:
    if id not in notes:
        raise ToolError("note not found")
    return notes[id]


@server.tool()
def remove(id: int) -> str:
    return notes.pop(id) and "Removed."


if __name__ == "__main__":
    print("a line that is not the protocol's", flush=True)
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()

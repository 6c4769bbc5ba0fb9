"""Every transport. A step belongs to the one whose key it has."""

from typing import Any

from watcher.transports.base import Transport
from watcher.transports.browser.transport import BROWSER
from watcher.transports.http.transport import HTTP
from watcher.transports.mcp.transport import MCP

TRANSPORTS: list[Transport[Any, Any]] = [HTTP, BROWSER, MCP]

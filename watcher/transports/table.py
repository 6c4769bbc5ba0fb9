"""Every transport. A step belongs to the one whose key it has."""

from typing import Any

from watcher.transports.base import Transport
from watcher.transports.browser.transport import BROWSER
from watcher.transports.command.transport import COMMAND
from watcher.transports.http.transport import HTTP
from watcher.transports.inbox import INBOX
from watcher.transports.mcp.transport import MCP
from watcher.transports.servers.redis import REDIS
from watcher.transports.servers.sql.transport import SQL

TRANSPORTS: list[Transport[Any, Any]] = [HTTP, BROWSER, MCP, SQL, REDIS, COMMAND, INBOX]

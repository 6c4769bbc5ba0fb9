"""MCP through the official SDK, which is imported only when a probe needs it."""

"""A scripted MCP server of the older protocol, over HTTP, with a store of notes."""

import json

from tests.support.servers import Answer

NOTE = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}
TOOLS = [{"name": name, "inputSchema": NOTE} for name in ("add", "get", "remove")]
CYCLE = {
    "kind": "cycle",
    "target": "agent",
    "order": ["create", "read", "delete", "read"],
    "steps": {
        "create": {"tool": "add", "arguments": {"text": "{{ marker }}"}, "capture": {"id": "$.id"}},
        "read": {
            "tool": "get",
            "arguments": {"id": "{{ id }}"},
            "absent": {"is_error": True, "text": {"contains": "not found"}},
        },
        "delete": {"tool": "remove", "arguments": {"id": "{{ id }}"}},
    },
}


def result(text, *, error=False, **more):
    return {"content": [{"type": "text", "text": text}], "isError": error, **more}


class Agent:
    """`twist(method, params)` may return a result, an Answer or a function of the request."""

    def __init__(self, version="2025-06-18"):
        self.notes, self.tools, self.calls, self.sessions = {}, list(TOOLS), [], 0
        self.twist = lambda method, params: None
        self._version = version

    def __call__(self, seen):
        if seen.method == "DELETE":
            self.sessions -= 1
            return Answer(200)
        if seen.method == "GET":
            return Answer(405)
        message = seen.json
        method, params = message["method"], message.get("params", {})
        if "id" not in message:
            return Answer(202)
        self.calls += [params["name"]] if method == "tools/call" else []
        found = self.twist(method, params) or self._answer(method, params)
        if callable(found):
            return found(seen)
        if isinstance(found, Answer):
            return found
        part = {"error": found} if "code" in found else {"result": found}
        return Answer(
            200, {"jsonrpc": "2.0", "id": message["id"], **part}, {"mcp-session-id": "s1"}
        )

    def _answer(self, method, params):
        if method == "initialize":
            self.sessions += 1
            about = {"serverInfo": {"name": "agent", "version": "1"}, "capabilities": {"tools": {}}}
            return {"protocolVersion": self._version, **about}
        if method == "tools/list":  # one tool a page, with the empty string as the first cursor
            index = len(params["cursor"]) + 1 if "cursor" in params else 0
            more = {"nextCursor": "x" * index} if index + 1 < len(self.tools) else {}
            return {"tools": self.tools[index : index + 1], **more}
        if method != "tools/call":
            return {"code": -32601, "message": "Method not found"}
        name, arguments = params["name"], params["arguments"]
        if name == "add":
            self.notes[7] = arguments["text"]
            return result("Added.", structuredContent={"id": 7, "text": self.notes[7]})
        if arguments["id"] not in self.notes:
            return result("note not found", error=True)
        text = (self.notes.pop if name == "remove" else self.notes.get)(arguments["id"])
        return result(json.dumps({"text": text}))

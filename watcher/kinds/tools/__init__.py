"""`tools`: list an MCP server's tools, and say which is gone or has changed, and how."""

from watcher.kinds.kind import Kind
from watcher.kinds.tools.defects import defects
from watcher.kinds.tools.judge import judge
from watcher.kinds.tools.observe import ToolsEvidence, observe, worst_case
from watcher.kinds.tools.settings import ToolsProbe

KIND = Kind(
    settings=ToolsProbe,
    evidence=ToolsEvidence,
    observe=observe,
    judge=judge,
    worst_case=worst_case,
    defects=defects,
)

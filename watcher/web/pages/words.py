"""Plain words for the codes of reasons and layers. A page shows the code beside them."""

from watcher.model.reasons import Layer, Reason

_REASONS: dict[str, str] = {
    Reason.DNS_FAILED: "The host name does not resolve",
    Reason.CONNECT_FAILED: "No connection could be made",
    Reason.TLS_FAILED: "The TLS handshake or certificate failed",
    Reason.CONNECTION_LOST: "The connection was lost",
    Reason.AUTH_REJECTED: "The credentials were rejected",
    Reason.NEEDS_HUMAN: "The page asks for a login or a captcha",
    Reason.RATE_LIMITED: "Requests are being rate limited",
    Reason.QUOTA_EXHAUSTED: "The quota is used up",
    Reason.SERVER_ERROR: "The server returned an error",
    Reason.TIMEOUT: "It did not finish in time",
    Reason.TOO_SLOW: "The response was too slow",
    Reason.TOO_LARGE: "The response was too large",
    Reason.STREAM_CUT: "The streamed answer was cut off",
    Reason.READ_ONLY: "The database is read-only",
    Reason.WRITE_LOST: "An accepted write was lost",
    Reason.DATA_LOST: "Stored test data has disappeared",
    Reason.DATA_CHANGED: "Stored test data has changed",
    Reason.DUPLICATED: "One write took effect more than once",
    Reason.NOT_DELIVERED: "A webhook or mail did not arrive",
    Reason.CLEANUP_FAILED: "Test data could not be removed",
    Reason.EXPECTATION_FAILED: "The result was not what is expected",
    Reason.BAD_STATEMENT: "The database rejected a statement",
    Reason.TOOL_MISSING: "An MCP tool is missing",
    Reason.TOOL_CHANGED: "An MCP tool has changed",
    Reason.STALE_READ: "A read returned out-of-date data",
    Reason.RESURRECTED: "Deleted data has come back",
    Reason.ACCESS_NOT_REVOKED: "Revoked access still works",
    Reason.REFUSED: "The model refused to answer",
    Reason.MEDIA_UNAVAILABLE: "The model said it cannot make the media",
    Reason.MEDIA_INVALID: "The image or video is not valid",
    Reason.MEDIA_NOT_NEW: "The image or video is not a new one",
    Reason.TRUNCATED: "The model's answer was cut short",
    Reason.INVALID_OUTPUT: "The model's answer is not valid",
    Reason.UNSTABLE_OUTPUT: "The model's answers differ too much",
    Reason.UNKNOWN_TOOL_CALLED: "A model called a tool that does not exist",
    Reason.COMPOSER_MISSING: "The chat page has no text box",
    Reason.OPTION_MISSING: "A menu option is missing from the chat page",
    Reason.OPTION_AMBIGUOUS: "Several menu options have the same name",
    Reason.OPTION_UNCONFIRMED: "The chat page did not confirm a menu choice",
    Reason.DRAFT_PRESENT: "The chat page already holds a draft",
    Reason.NEW_CHAT_REQUIRED: "The chat page asks to start a new chat",
    Reason.MISSED_RUN: "The job did not report on time",
    Reason.JOB_FAILED: "The job failed",
    Reason.JOB_OVERRAN: "The job did not finish in time",
    Reason.DRIFTED: "It has drifted from what is usual",
    Reason.PROBE_ERROR: "The probe itself could not do its check",
    Reason.CONTROL_FAILED: "The probe's own check cannot be trusted",
    Reason.BUDGET_SPENT: "The probe's daily budget is spent",
    Reason.INTERRUPTED: "The watcher was interrupted",
    Reason.UNEXPECTED_STATUS: "The response had an unexpected status",
    Reason.MEDIA_MISSING: "Text came back instead of the media",
    Reason.UNCLASSIFIED: "It failed in a way that is not recognised",
}
_LAYERS: dict[str, str] = {
    Layer.NETWORK: "DNS, the network and TLS",
    Layer.ACCESS: "credentials and permissions",
    Layer.QUOTA: "rate limits and quotas",
    Layer.SERVICE: "the service itself",
    Layer.CONTRACT: "the content of the response",
    Layer.READ_PATH: "caches and replicas",
    Layer.MODEL: "the model",
    Layer.PAGE: "the layout of the chat page",
    Layer.JOB: "the job and its scheduler",
    Layer.TREND: "changes over time",
    Layer.PROBE: "the probe's own settings and host",
    Layer.UNKNOWN: "not known",
}


def reason_words(reason: str) -> str:
    """Return a headline for a reason. One that a `classify` rule made up is only spelled out."""
    return _REASONS.get(reason) or reason.replace("_", " ").capitalize()


def layer_words(layer: str) -> str:
    """Return where to look for the cause of a fault in this layer."""
    return _LAYERS.get(layer, layer)

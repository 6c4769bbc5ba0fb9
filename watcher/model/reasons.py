"""The closed vocabulary of a verdict: outcomes, reasons, layers and how far a request got."""

from enum import StrEnum


class Outcome(StrEnum):
    PASS = "pass"
    DEGRADED = "degraded"
    FAIL = "fail"


class Reached(StrEnum):
    """How far a request got, from least to furthest."""

    NOT_SENT = "not_sent"
    SENT = "sent"
    ANSWERED = "answered"
    VERIFIED = "verified"


class Cause(StrEnum):
    """Why a slot was missed."""

    JOB = "job"
    UNOBSERVED = "unobserved"
    DOWNTIME = "downtime"
    OVERLAP = "overlap"
    OVERLOAD = "overload"


class Layer(StrEnum):
    NETWORK = "network"
    ACCESS = "access"
    QUOTA = "quota"
    SERVICE = "service"
    CONTRACT = "contract"
    READ_PATH = "read_path"
    MODEL = "model"
    PAGE = "page"
    JOB = "job"
    TREND = "trend"
    PROBE = "probe"
    UNKNOWN = "unknown"


class Reason(StrEnum):
    layer: Layer

    def __new__(cls, value: str, layer: Layer) -> "Reason":
        member = str.__new__(cls, value)
        member._value_ = value
        member.layer = layer
        return member

    DNS_FAILED = "dns_failed", Layer.NETWORK
    CONNECT_FAILED = "connect_failed", Layer.NETWORK
    TLS_FAILED = "tls_failed", Layer.NETWORK
    CONNECTION_LOST = "connection_lost", Layer.NETWORK
    AUTH_REJECTED = "auth_rejected", Layer.ACCESS
    NEEDS_HUMAN = "needs_human", Layer.ACCESS
    RATE_LIMITED = "rate_limited", Layer.QUOTA
    QUOTA_EXHAUSTED = "quota_exhausted", Layer.QUOTA
    SERVER_ERROR = "server_error", Layer.SERVICE
    TIMEOUT = "timeout", Layer.SERVICE
    TOO_SLOW = "too_slow", Layer.SERVICE
    TOO_LARGE = "too_large", Layer.SERVICE
    STREAM_CUT = "stream_cut", Layer.SERVICE
    READ_ONLY = "read_only", Layer.SERVICE
    WRITE_LOST = "write_lost", Layer.SERVICE
    DATA_LOST = "data_lost", Layer.SERVICE
    DATA_CHANGED = "data_changed", Layer.SERVICE
    DUPLICATED = "duplicated", Layer.SERVICE
    NOT_DELIVERED = "not_delivered", Layer.SERVICE
    CLEANUP_FAILED = "cleanup_failed", Layer.SERVICE
    EXPECTATION_FAILED = "expectation_failed", Layer.CONTRACT
    BAD_STATEMENT = "bad_statement", Layer.CONTRACT
    TOOL_MISSING = "tool_missing", Layer.CONTRACT
    TOOL_CHANGED = "tool_changed", Layer.CONTRACT
    STALE_READ = "stale_read", Layer.READ_PATH
    RESURRECTED = "resurrected", Layer.READ_PATH
    ACCESS_NOT_REVOKED = "access_not_revoked", Layer.READ_PATH
    REFUSED = "refused", Layer.MODEL
    MEDIA_UNAVAILABLE = "media_unavailable", Layer.MODEL
    MEDIA_INVALID = "media_invalid", Layer.MODEL
    MEDIA_NOT_NEW = "media_not_new", Layer.MODEL
    TRUNCATED = "truncated", Layer.MODEL
    INVALID_OUTPUT = "invalid_output", Layer.MODEL
    UNSTABLE_OUTPUT = "unstable_output", Layer.MODEL
    UNKNOWN_TOOL_CALLED = "unknown_tool_called", Layer.MODEL
    COMPOSER_MISSING = "composer_missing", Layer.PAGE
    OPTION_MISSING = "option_missing", Layer.PAGE
    OPTION_AMBIGUOUS = "option_ambiguous", Layer.PAGE
    OPTION_UNCONFIRMED = "option_unconfirmed", Layer.PAGE
    DRAFT_PRESENT = "draft_present", Layer.PAGE
    NEW_CHAT_REQUIRED = "new_chat_required", Layer.PAGE
    MISSED_RUN = "missed_run", Layer.JOB
    JOB_FAILED = "job_failed", Layer.JOB
    JOB_OVERRAN = "job_overran", Layer.JOB
    DRIFTED = "drifted", Layer.TREND
    PROBE_ERROR = "probe_error", Layer.PROBE
    CONTROL_FAILED = "control_failed", Layer.PROBE
    BUDGET_SPENT = "budget_spent", Layer.PROBE
    INTERRUPTED = "interrupted", Layer.PROBE
    UNEXPECTED_STATUS = "unexpected_status", Layer.UNKNOWN
    MEDIA_MISSING = "media_missing", Layer.UNKNOWN
    UNCLASSIFIED = "unclassified", Layer.UNKNOWN


LAYER_OF: dict[str, Layer] = {reason.value: reason.layer for reason in Reason}


def reason_for_status(status: int) -> Reason:
    """What a status that was not expected says by itself."""
    if status in (401, 403, 407):
        return Reason.AUTH_REJECTED
    if status == 402:
        return Reason.QUOTA_EXHAUSTED
    if status == 429:
        return Reason.RATE_LIMITED
    if 500 <= status < 600:
        return Reason.SERVER_ERROR
    return Reason.UNEXPECTED_STATUS

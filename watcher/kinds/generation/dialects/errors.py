"""From a provider's error to a reason. Codes come first, since one status covers several."""

import re

from watcher.base.text import clip, shown
from watcher.checks.expect import describe_status
from watcher.kinds.generation.dialects.json_access import at, list_at, text_at
from watcher.model.evidence import Failure, Reply
from watcher.model.reasons import Reason, reason_for_status

# In order: an error may carry a precise code beside a general type.
_CODES = {
    Reason.QUOTA_EXHAUSTED: r"""insufficient_quota | credit_balance_exhausted | billing_error
        | billing_hard_limit_reached | \w+_(spend|usage)_limit_(exceeded|reached) | .*PerDay.*""",
    Reason.REFUSED: r"""moderation_blocked | content_filter | invalid_prompt | bio_policy
        | (content|image_content|misalignment)_policy_violation""",
    Reason.AUTH_REJECTED: r"""invalid_api_key | authentication_error | permission_error
        | organization_on_hold | API_KEY_INVALID | UNAUTHENTICATED | PERMISSION_DENIED""",
    Reason.RATE_LIMITED: r"""rate_limit_exceeded | slow_down | rate_limit_error
        | ramp_limit_exceeded | RESOURCE_EXHAUSTED""",
    Reason.SERVER_ERROR: r"""server_error | server_is_overloaded | api_error | overloaded_error
        | timeout_error | unavailable_error | INTERNAL | UNAVAILABLE | DEADLINE_EXCEEDED""",
    Reason.PROBE_ERROR: r"""(unsupported|unknown|missing_required)_parameter
        | (unsupported|invalid)_value | invalid_type | (integer|decimal)_(below_min|above_max)_value
        | context_length_exceeded | exceed_context_size_error | request_too_large""",
}
_RPC_CODES = {
    4: "DEADLINE_EXCEEDED",
    7: "PERMISSION_DENIED",
    8: "RESOURCE_EXHAUSTED",
    13: "INTERNAL",
    14: "UNAVAILABLE",
    16: "UNAUTHENTICATED",
}
# These have no code of their own. "Exceeded your current quota" is said of minute limits too.
_NO_CREDIT = re.compile(
    r"credit balance is too low|prepayment credits are depleted"
    r"|reached your specified (\w+ )?API usage limits",
    re.IGNORECASE,
)
_OF_THE_SETTINGS = re.compile(
    r"\b(max_?(completion_?|output_?)?tokens|budget_tokens|thinking[ _]?budget|temperature"
    r"|top_?[pk]|(unsupported|unknown) (parameter|value|name)|unrecognized request argument"
    r"|extra inputs are not permitted|prompt is too long)\b",
    re.IGNORECASE,
)
_ADVICE = {
    Reason.AUTH_REJECTED: "; check `api_key` and what it may use",
    Reason.QUOTA_EXHAUSTED: "; check the account's credit and limits",
    Reason.PROBE_ERROR: "; change the probe's settings, which the provider does not accept",
}
_LONGEST_READ = 2000


def error_in(document: object) -> object:
    """The error that a reply or an event carries, or None."""
    if isinstance(document, list) and document:  # Gemini wraps the error of a stream
        document = document[0]
    flat = "error" in (at(document, "type"), at(document, "object"))
    return at(document, "error") or (document if flat else None)


def failure_of_status(reply: Reply) -> Failure:
    """The failure that a reply other than 2xx reports."""
    error = error_in(reply.json)
    reason = _reason(error, reply.status) or reason_for_status(reply.status)
    seen = describe_status(reply)
    if error:
        wait = reply.header("retry-after")
        retry = f", retry after {clip(wait, 40)}" if wait else ""
        seen = f"status {reply.status}{retry}: {_described(error)}"
    return Failure(reason, seen + _ADVICE.get(reason, ""))


def failure_of_error(error: object, where: str) -> Failure:
    """The failure that an error inside a 2xx reports. It may name a status of its own."""
    code = at(error, "code")
    status = code if type(code) is int and 400 <= code < 600 else None
    reason = _reason(error, status) or reason_for_status(status or 0)
    reason = Reason.UNCLASSIFIED if reason is Reason.UNEXPECTED_STATUS else reason
    return Failure(reason, f"{where}: {_described(error)}{_ADVICE.get(reason, '')}")


def _reason(error: object, status: int | None) -> Reason | None:
    codes, message = _codes(error), _message(error)[:_LONGEST_READ]
    if _NO_CREDIT.search(message):
        return Reason.QUOTA_EXHAUSTED
    # An outage or a bad key is never put down to the settings, whatever its words.
    bad_request = status in (400, 413, 422) or (status is None and "invalid_request_error" in codes)
    for reason, pattern in _CODES.items():
        possible = reason is not Reason.PROBE_ERROR or bad_request or status is None
        if possible and any(re.fullmatch(pattern, code, re.VERBOSE) for code in codes):
            return reason
    return Reason.PROBE_ERROR if bad_request and _OF_THE_SETTINGS.search(message) else None


def _codes(error: object) -> list[str]:
    """The error's codes, the most precise first."""
    found = [text_at(error, "details", "error_code")]
    for detail in list_at(error, "details"):
        found += [text_at(each, "quotaId") for each in list_at(detail, "violations")]
        found.append(text_at(detail, "reason"))
    code = at(error, "code")
    found.append(_RPC_CODES.get(code, "") if type(code) is int else text_at(error, "code"))
    found += [text_at(error, "status"), text_at(error, "type")]
    return [clip(each) for each in dict.fromkeys(found) if each not in ("", "error")]


def _message(error: object) -> str:
    return error if isinstance(error, str) else text_at(error, "message")


def _described(error: object) -> str:
    codes = _codes(error)
    return shown(_message(error) or error) + (f", code {shown(codes[0])}" if codes else "")

"""From a provider's error to a reason. Codes come first, since one status covers several.

A gateway such as LiteLLM or OpenRouter stands before any API, so its codes are known to all.
"""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from watcher.base.text import clip, shown
from watcher.checks.statuses import describe_status
from watcher.kinds.generation.dialects.dialect import Options
from watcher.kinds.generation.dialects.json_access import at, list_at, text_at
from watcher.model.evidence import Failure, Reply
from watcher.model.reasons import Reason, reason_for_status

Codes = Mapping[Reason, str]
"""A verbose pattern for each reason. In order: a precise code may stand beside a general type."""

_CODES: Codes = {
    Reason.QUOTA_EXHAUSTED: r"""insufficient_quota | credit_balance_exhausted | billing_error
        | billing_hard_limit_reached | \w+_(spend|usage)_limit_(exceeded|reached) | .*PerDay.*
        | budget_exceeded | blocked_api_access | openrouter_(key_limit|free_tier_daily)""",
    Reason.REFUSED: r"""moderation_blocked | content_filter | invalid_prompt | bio_policy | refusal
        | (content|image_content|misalignment)_policy_violation | ResponsibleAIPolicyViolation""",
    Reason.INVALID_OUTPUT: "tool_use_failed | json_validate_failed",
    Reason.AUTH_REJECTED: r"""invalid_api_key | authentication_error | permission_error
        | organization_on_hold | API_KEY_INVALID | UNAUTHENTICATED | PERMISSION_DENIED""",
    Reason.RATE_LIMITED: r"""rate_limit_exceeded | slow_down | rate_limit_error
        | ramp_limit_exceeded | RESOURCE_EXHAUSTED | openrouter_in_flight_budget""",
    Reason.SERVER_ERROR: r"""server_error | server_is_overloaded | api_error | overloaded_error
        | timeout_error | unavailable_error | INTERNAL | UNAVAILABLE | DEADLINE_EXCEEDED
        | (service_tier_)?capacity_exceeded | over_capacity | provider_(unavailable|overloaded)""",
    Reason.PROBE_ERROR: r"""(unsupported|unknown|missing_required)_parameter
        | (unsupported|invalid)_value | invalid_type | (integer|decimal)_(below_min|above_max)_value
        | context_length_exceeded | exceed_context_size_error | request_too_large
        | streaming_required""",
}
_RPC_CODES = {
    4: "DEADLINE_EXCEEDED",
    7: "PERMISSION_DENIED",
    8: "RESOURCE_EXHAUSTED",
    13: "INTERNAL",
    14: "UNAVAILABLE",
    16: "UNAUTHENTICATED",
}
_STATUSES = {408: Reason.TIMEOUT, 498: Reason.SERVER_ERROR}
"""A gateway's wait for the model, and Groq's lack of capacity."""
# These have no code of their own. "Exceeded your current quota" is said of minute limits too.
_WORDS = {
    Reason.QUOTA_EXHAUSTED: r"credit balance is too low|prepayment credits are depleted"
    r"|reached your specified (\w+ )?API usage limits|reached your \w+ usage limit"
    r"|per day \([TR]PD\)|free-models-per-day|per 86400s exceeded|^Key limit exceeded"
    r"|crossed budget",
    Reason.REFUSED: r"ContentPolicyViolationError|violated (guardrail|content safety) policy",
    Reason.UNKNOWN_TOOL_CALLED: r"attempted to call tool .{1,200} not in request\.tools",
    Reason.SERVER_ERROR: r"No deployments available",
    Reason.PROBE_ERROR: r"ContextWindowExceededError|UnsupportedParamsError|^Request too large for"
    r"|(maximum|less than the) context length",
}
_OF_THE_SETTINGS = re.compile(
    r"\b(max_?(completion_?|output_?)?tokens|budget_tokens|thinking[ _]?budget|temperature"
    r"|top_?[pk]|(unsupported|unknown) (parameter|value|name)|unrecognized request argument"
    r"|extra inputs are not permitted|prompt is too long|extra parameters|validation errors?)\b",
    re.IGNORECASE,
)
_BAD_REQUEST = (400, 413, 422)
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
    flat = at(document, "type") == "error" or at(document, "object") in ("error", "Error")
    return at(document, "error") or (document if flat else None)


def failure_of_status(reply: Reply, options: Options, own: Codes) -> Failure:
    """The failure that a reply other than 2xx reports."""
    error = error_in(reply.json)
    if not error and (detail := at(reply.json, "detail")):  # as FastAPI has it
        error = {"message": detail}
    reason = _reason(error, reply.status, own)
    if not reason and reply.status in _BAD_REQUEST and _names_one_of(error, options):
        reason = Reason.PROBE_ERROR
    reason = reason or _by_status(reply.status)
    seen = describe_status(reply)
    if error:
        wait = reply.header("retry-after")
        retry = f", retry after {clip(wait, 40)}" if wait else ""
        seen = f"status {reply.status}{retry}: {_described(error)}"
    return Failure(reason, seen + _ADVICE.get(reason, ""))


def failure_of_error(error: object, where: str, own: Codes | None = None) -> Failure:
    """The failure that an error inside a 2xx reports. It may name a status of its own."""
    named = (at(error, key) for key in ("status_code", "code"))
    numbers = (each for each in named if isinstance(each, int | str))
    status = next((int(each) for each in numbers if re.fullmatch("[45][0-9]{2}", str(each))), None)
    reason = _reason(error, status, own or {}) or _by_status(status or 0)
    reason = Reason.UNCLASSIFIED if reason is Reason.UNEXPECTED_STATUS else reason
    return Failure(reason, f"{where}: {_described(error)}{_ADVICE.get(reason, '')}")


def _by_status(status: int) -> Reason:
    return _STATUSES.get(status) or reason_for_status(status)


def _reason(error: object, status: int | None, own: Codes) -> Reason | None:
    codes, message = _codes(error), _message(error)[:_LONGEST_READ]
    # An outage or a bad key is never put down to the settings, whatever its words.
    is_outage = status is not None and status >= 500
    for reason, pattern in _WORDS.items():
        possible = reason is not Reason.PROBE_ERROR or not is_outage
        if possible and re.search(pattern, message, re.IGNORECASE):
            return reason
    if any(at(error, "metadata", key) for key in ("flagged_input", "reasons", "patterns")):
        return Reason.REFUSED  # OpenRouter's moderation and guardrails, with a 403
    if status and not is_outage:  # Ollama calls nearly every error that
        codes = [each for each in codes if each != "api_error"]
    bad_request = status in _BAD_REQUEST or (status is None and "invalid_request_error" in codes)
    for reason, pattern in (*own.items(), *_CODES.items()):
        possible = reason is not Reason.PROBE_ERROR or bad_request or status is None
        if possible and any(re.fullmatch(pattern, code, re.VERBOSE) for code in codes):
            return reason
    return Reason.PROBE_ERROR if bad_request and _OF_THE_SETTINGS.search(message) else None


def _names_one_of(error: object, options: Options) -> bool:
    """Whether an error speaks of an option that was sent, in either spelling."""
    said = f"{text_at(error, 'param')} {_message(error)[:_LONGEST_READ]}"
    words = {each.replace("_", "") for each in re.findall(r"\w+", said.lower())}
    return any(key.replace("_", "").lower() in words for key in _keys(options))


def _keys(options: Options) -> Iterator[str]:
    for key, value in options.items():
        yield key
        if isinstance(value, dict):  # such as `type` and `name` would be found anywhere
            yield from (inner for inner in value if len(inner) > 6)


def _codes(error: object) -> list[str]:
    """The error's codes, the most precise first."""
    found = [text_at(error, "details", "error_code"), text_at(error, "metadata", "limit_source")]
    for detail in list_at(error, "details"):
        found += [text_at(each, "quotaId") for each in list_at(detail, "violations")]
        found.append(text_at(detail, "reason"))
    # To OpenRouter an invalid prompt is a malformed one, and to OpenAI a forbidden one.
    found.append(
        text_at(error, "metadata", "error_type").replace("invalid_prompt", "invalid_value")
    )
    code = at(error, "code")
    found.append(_RPC_CODES.get(code, "") if type(code) is int else text_at(error, "code"))
    found += [
        text_at(error, "innererror", "code"),
        text_at(error, "status"),
        text_at(error, "type"),
    ]
    return [clip(each) for each in dict.fromkeys(found) if each not in ("", "error")]


def _message(error: object) -> str:
    message = error if isinstance(error, str) else at(error, "message")
    if isinstance(message, dict | list):  # a validator's findings
        with suppress(RecursionError):
            return json.dumps(message, ensure_ascii=False)
    return message if isinstance(message, str) else ""


def _described(error: object) -> str:
    codes, said = _codes(error), at(error, "message") or error
    return shown(said) + (f", code {shown(codes[0])}" if codes else "")

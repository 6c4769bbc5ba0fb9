"""The order in which the keys of settings are hashed, whatever that of their fields in the code.

Databases hold fingerprints that were made in this order, so a row is never rearranged. A new key
or model needs no row: what is not listed comes after the rest, by name.
"""

from collections.abc import Collection
from functools import cache

_STEP = """target url method headers query json form body page actions tool arguments read_only auth
    expect capture paginate"""
_PROBE = """every cron timezone timeout target severity labels runbook paused queue alert_after
    resolve_after name kind description classify depends_on"""
_LLM = f"""{_PROBE} controls prompt want input_media expect repair retries budget
    unavailable_phrases quota_phrases"""
_BY_MODEL = {
    "Target": "base_url mcp auth headers tls proxy follow_redirects reuse_connections max_body",
    "Mcp": "url command env cwd",
    "Basic": "username password",
    "OAuth2": "token_url client_id client_secret scope audience client_auth",
    "Step": f"{_STEP} always present absent stale shows",
    "Expect": "status is_error within headers text json schema tls_valid_for media faithful",
    "Operators": """equals not_equals contains not_contains matches not_matches one_of min max
        min_length max_length exists count allow_empty""",
    "Media": "format min_width min_height min_duration not_blank",
    "Faithful": """source output not_empty length_ratio links numbers markup paragraphs glossary
        not_copied""",
    "Ratio": "min max",
    "Source": "json header regex secret",
    "Paginate": "next param max_pages",
    "Rule": "reason layer when",
    "Samples": "good bad",
    "Controls": "good bad",
    "Sample": "text json file step status is_error headers values sha256",
    "Stale": "allow watch poll confirm",
    "Selectors": """composer answer send busy ready needs_human media error upload new_chat_confirm
        new_chat_cancel""",
    "Menu": "open option selected more",
    "HttpProbe": f"{_STEP} {_PROBE} controls",
    "FlowProbe": f"{_PROBE} controls steps",
    "CycleProbe": f"{_PROBE} controls steps order stale setup teardown max_leftovers",
    "GenerationProbe": f"""{_LLM} api base_url api_key headers model system stream options samples
        max_distinct max_body""",
    "ChatProbe": f"""{_LLM} url session preset selectors choose menus allow_new_chat stable_for
        trace""",
    "HeartbeatProbe": f"{_PROBE} grace early max_duration token file since expect",
    "CommandProbe": f"{_PROBE} command env script sources expect controls",
    "ToolsProbe": f"{_PROBE} require",
    "LogProbe": f"""{_PROBE} controls file from time_field id_field tool_field tools_from forbid
        threshold max_age optional_fields settle format separator encoding date_order time_format
        decimal""",
}


@cache
def listed_keys(model: type) -> tuple[str, ...]:
    """Of the model, or else of its nearest base that has a row."""
    rows = (_BY_MODEL.get(each.__name__) for each in model.__mro__)
    return tuple(dict.fromkeys(next(filter(None, rows), "").split()))


def in_order(model: type, keys: Collection[str]) -> list[str]:
    listed = [key for key in listed_keys(model) if key in keys]
    return listed + sorted(set(keys).difference(listed))

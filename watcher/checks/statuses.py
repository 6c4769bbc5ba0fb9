"""Statuses: as `expect` lists them, and as a message tells of one."""

import re
from typing import Annotated

from pydantic import BeforeValidator

from watcher.base.fields import Mistakes, suggest
from watcher.base.text import clip, printable, shown
from watcher.checks.matchers import Operators
from watcher.checks.s3_errors import s3_error_in
from watcher.model.evidence import Reply
from watcher.model.reasons import Reason, reason_for_status

_FOR_STATUS = ("equals", "not_equals", "one_of", "min", "max")


def _statuses(value: object) -> object:
    if isinstance(value, Operators):
        return value
    if isinstance(value, dict):
        return {name: _status_operand(name, operand) for name, operand in value.items()}
    codes = _codes(value)
    return {"equals": codes[0]} if len(codes) == 1 else {"one_of": codes}


def _status_operand(name: str, operand: object) -> object:
    if name not in _FOR_STATUS:
        raise Mistakes([((name,), f"does not apply to a status; {suggest(name, _FOR_STATUS)}")])
    codes = _codes(operand)
    if name != "one_of" and len(codes) != 1:
        raise Mistakes([((name,), "takes one status; write it like 404")])
    return codes if name == "one_of" else codes[0]


def _codes(value: object) -> list[int]:
    codes: list[int] = []
    for item in value if isinstance(value, list) else [value]:
        text = str(item).strip().lower()
        if not re.fullmatch(r"[1-9]([0-9][0-9]|xx)", text):
            raise ValueError(f"{item!r} is not a status; write it like 200, 2xx or [200, 404]")
        first = int(text.replace("x", "0"))
        codes += range(first, first + (100 if "x" in text else 1))
    if not codes:
        raise ValueError("lists no status; write it like [200, 404]")
    return codes


_Written = int | str | list[int | str] | Operators
Status = Annotated[Operators, BeforeValidator(_statuses, json_schema_input_type=_Written)]


def reason_for_reply(reply: Reply) -> Reason:
    """Why a reply with an unexpected status failed. The server's own error code comes first."""
    error = None if reply.ok else s3_error_in(reply)
    return (error and error.reason) or reason_for_status(reply.status)


def describe_status(reply: Reply) -> str:
    """A status, or an error that has none, with what else in the reply would explain it."""
    if reply.is_error and reply.reason is None:
        return f"an error from the tool: {shown(reply.text.strip())}"
    text = f"status {reply.status}"
    if not reply.ok and (error := s3_error_in(reply)):
        return f"{text} with the error {error.code}: {clip(' '.join(error.message.split()), 300)}"
    if reply.is_error:
        if not (status := reply.header("exit-status")):
            return f"an error: {clip(reply.text, 300)}"
        text = f"exit status {status}"
    if 300 <= reply.status < 400 and (location := reply.header("location")):
        return f"{text} to {clip(location)}"
    if wait := reply.header("retry-after"):
        text += f", retry after {clip(wait, 40)}"
    if not reply.body.strip():
        return text
    return f'{text} with "{clip(printable(reply.quotable.strip()[:400]))}"'

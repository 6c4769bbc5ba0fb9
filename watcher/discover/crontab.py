"""The jobs of a crontab, in a user's form or the system's, which has a user before each command."""

import pwd
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path

from watcher.discover.jobs import Job
from watcher.discover.proposals import BadSource, Findings
from watcher.discover.sources import read_lines

_JOB = re.compile(r"(@\w+|[\d*]\S*(?:\s+\S+){4})\s+(\S.*)")
_SETTING = re.compile(r"([A-Za-z_]\w*)\s*=\s*(.*)")
_USER = re.compile(r"([a-z_][\w.-]*\$?)\s+(\S.*)", re.IGNORECASE)
_GUARDED = re.compile(r"((?:test|\[) [^&|;]*?)\s*&&\s*((?:(?!\|\|).)*)")
_SHELL = {"cd", "test", "[", "if", "then", "fi", "for", "exec", "source", ".", "command", "export"}
_WRAPPERS = {"sh", "bash", "env", "nice", "ionice", "flock", "timeout", "sudo", "chronic", "nohup"}
_WRAPPERS |= {"python", "python3", "php", "perl", "ruby", "node", "run-parts"}


class Form(StrEnum):
    USER = "user"
    SYSTEM = "system"


def jobs_in(file: Path, form: Form | None, zone: str, findings: Findings) -> Iterator[Job]:
    lines = [line.strip() for line in read_lines(file)]
    form = form or _form_of(file, [found[2] for found in map(_JOB.fullmatch, lines) if found])
    own_zone = ""
    for number, line in enumerate(lines, 1):
        place = f"{file}, line {number}"
        if not line or line.startswith("#"):
            continue
        if setting := _SETTING.fullmatch(line):
            own_zone = setting[2].strip("'\"") if setting[1] == "CRON_TZ" else own_zone
            continue
        job = _JOB.fullmatch(line)
        with_user = _USER.fullmatch(job[2]) if job and form is Form.SYSTEM else None
        if not job or (form is Form.SYSTEM and not with_user):
            user = ", a user" if form is Form.SYSTEM else ""
            findings.skip(
                place, f"it is no job: that has five fields for the time{user} and a command"
            )
        elif job[1].lower() == "@reboot":
            findings.skip(place, "it runs at boot, and so has no slots")
        else:
            command = with_user[2] if with_user else job[2]
            schedule = {"cron": " ".join(job[1].split()), "timezone": own_zone or zone}
            instead = partial(_wrapped, line.removesuffix(command), command)
            notes: tuple[str, ...]
            notes = ("The zone is from CRON_TZ, which Debian's cron ignores.",) if own_zone else ()
            if _GUARDED.fullmatch(command):
                notes = (*notes, "A slot in which its test says not to run counts as a success.")
            yield Job(_name_of(command), place, schedule, line, instead, notes=notes)


def _form_of(file: Path, rests: list[str]) -> Form:
    """`rests` has what follows the time in each job."""
    firsts = {rest.split()[0] for rest in rests}
    if "root" in firsts or file.absolute().parent.name == "cron.d":
        return Form.SYSTEM
    if not all(map(_USER.fullmatch, rests)):
        return Form.USER
    users = {each.pw_name for each in pwd.getpwall()}
    programs = {each for each in firsts if each in _SHELL | _WRAPPERS or shutil.which(each)}
    if programs - users or not firsts:
        return Form.USER
    if firsts <= users and firsts - programs:
        return Form.SYSTEM
    doubt = f"{min(firsts)!r} could be a user or a program"
    raise BadSource(f"{doubt}; say which with --form system or --form user")


def _name_of(command: str) -> str:
    """The program that does the work. Its arguments and variables may be secrets."""
    lexer = shlex.shlex(_split(command)[0], posix=True, punctuation_chars=True)
    lexer.whitespace_split, aside, wrapper, option = True, False, "", ""
    with suppress(ValueError):  # a quote is left open
        for word in lexer:
            name, before, option = word.rstrip("/").rpartition("/")[2], option, word
            if not word.strip("&|;(){}"):
                aside, wrapper = False, ""
            elif wrapper in ("sh", "bash") and re.fullmatch(r"-\w*c", before) and not aside:
                return _name_of(word)
            elif aside or name in _SHELL - {"exec"} or word[0] in "<>":
                aside = True
            elif name in {*_WRAPPERS, "exec"}:
                wrapper = name
            elif before in ("-u", "-g") or re.fullmatch(r"-.*|[\d.]+[smhd]?|\w+=.*", word):
                continue
            elif wrapper == "flock":  # its lock
                wrapper = "sh"
            elif re.fullmatch(r"[\w.-]+", name):
                return re.sub(r"\.(sh|py|php|pl|rb|js)$", "", name)
            else:
                break
    return "job"


def _split(command: str) -> tuple[str, str]:
    """Cron takes a bare `%`, and all that follows it, for the command's input."""
    found = re.fullmatch(r"((?:\\.|[^%])*)(.*)", command)
    assert found
    return found[1].rstrip(), found[2]


def _wrapped(head: str, command: str, ping: str) -> str:
    """The command runs in a shell of its own, so that its `exit` or its comment spares the ping."""
    command, given = _split(command)
    if guarded := _GUARDED.fullmatch(command):
        command = f"{guarded[1]} || exit 0; {guarded[2]}"
    if command.endswith("&") and not command.endswith(("&&", "\\&")):
        command += " wait $!"
    inner = f'"$SHELL" -c {shlex.quote(command)}' if "#" in command else f"( {command} )"
    ping = ping.replace("%", r"\%")
    return f"{head}{inner}; {ping}/$?{given}"

"""Heartbeats from crontabs and systemd timers."""

import os
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import pytest

from tests.support.programs import program
from tests.support.servers import Answer
from tests.support.specs import discover
from watcher.settings.schedule import OnCalendar


def from_crontab(project, text, *options):
    (project.folder / "jobs").write_bytes(text if isinstance(text, bytes) else text.encode())
    return discover(project, "crontab", "jobs", "--timezone", "europe/paris", *options)


def test_debians_own_crontab_gives_the_slots_that_its_lines_name(project):
    program("cron", "cron")
    found = discover(project, "crontab", "/etc/crontab", "--timezone", "UTC")
    probes = project.write(found.text).load().probes
    assert list(probes) == ["cron-hourly", "cron-daily", "cron-weekly", "cron-monthly"]
    start = datetime(2027, 1, 1, tzinfo=UTC)
    minutes = [start + timedelta(minutes=n) for n in range(1, 70 * 24 * 60)]
    lines = re.findall(r"^\d.*", Path("/etc/crontab").read_text(), re.MULTILINE)
    for line, probe in zip(lines, probes.values(), strict=True):
        fields = [(n, int(each)) for n, each in enumerate(line.split()[:5]) if each != "*"]
        times = ((t, (t.minute, t.hour, t.day, t.month, t.isoweekday())) for t in minutes)
        wanted = [t.timestamp() for t, parts in times if all(parts[n] == v for n, v in fields)]
        assert list(probe.schedule.between(start.timestamp(), minutes[-1].timestamp())) == wanted


JOBS = """\
# m h dom mon dow command
MAILTO = "ops@example.com"
*/10 * * * *\tcd /srv && nice -n 5 php /srv/bin/sync.php --password=hunter2 >/dev/null
@reboot /srv/bin/start
0 0 1-31 * 1 /srv/bin/backup.sh
CRON_TZ=Asia/Tokyo
@daily /opt/backup.sh full
61 * * * * /srv/bin/never
whatever
"""


@pytest.mark.parametrize(
    "saved",
    [JOBS.encode(), JOBS.replace("\n", "\r\n\r\n").encode("utf-8-sig"), JOBS.encode("utf-16")],
    ids=range(3),
)
def test_each_job_gets_its_zone_and_a_token_that_is_not_in_the_config(project, saved):
    found = from_crontab(project, saved)
    assert {name: (p["cron"], p["timezone"], p["grace"]) for name, p in found.probes.items()} == {
        "sync": ("*/10 * * * *", "Europe/Paris", "10m"),
        "backup": ("0 0 1-31 * 1", "Europe/Paris", "1h"),
        "backup-2": ("@daily", "Asia/Tokyo", "1h"),
    }
    tokens = {probe.token for probe in project.write(found.text).load().probes.values()}
    assert len(tokens) == 3
    assert not any(each in found.text for each in (*tokens, "hunter2"))
    assert all(f"/ping/{each}/$?" in found.errors for each in tokens)
    assert (project.folder / "ping-tokens/sync").stat().st_mode & 0o077 == 0
    assert [each in found.comments for each in ("at boot", "bad minute", "it is no job")] == [
        True
    ] * 3
    assert (project.folder / "jobs").read_bytes() == saved

    assert from_crontab(project, saved).probes == {}
    edited = "\n".join(re.findall(r"use:\n(.*)", found.errors)).replace("*/10", "*/5")
    assert from_crontab(project, edited).probes == {}


@pytest.mark.parametrize(
    ("command", "status", "printed"),
    [
        ("echo a; exit 3", 3, "a\n"),
        ("echo 'it is' # a remark", 0, "it is\n"),
        (r"echo 5\%; cat%first%second", 0, "5%\nfirst\nsecond\n"),
        ("exec false", 1, ""),
        ('[ "$(echo 2)" = 1 ] && false', 0, ""),
        ("test 1 = 1 && false", 1, ""),
        ("false &", 1, ""),
    ],
)
def test_the_line_to_use_does_the_same_and_reports_its_status(
    project, server, command, status, printed
):
    program("curl", "curl")
    watcher = server(Answer(200, "OK"))
    found = from_crontab(project, f"0 1 * * * root {command}", "--url", watcher.url)
    line = re.search(r"use:\n0 1 \* \* \* root (.*)", found.errors)[1]
    line, *given = (
        part.replace(r"\%", "%") for part in re.split(r"(?<!\\)%", line)
    )  # as cron does
    env = {"SHELL": "/bin/sh", "PATH": os.environ["PATH"]}
    typed = "".join(f"{each}\n" for each in given)
    done = subprocess.run(["sh", "-c", line], input=typed, env=env, capture_output=True, text=True)
    [probe] = project.write(found.text).load().probes.values()
    assert (done.stdout, watcher.lines) == (printed, [f"GET /ping/{probe.token}/{status}"])


def test_a_word_that_could_be_a_user_or_a_program_is_asked_about(project):
    found = from_crontab(project, "0 1 * * * deployer /srv/sync")
    assert (found.status, "--form system or --form user" in found.errors) == (2, True)
    for form, name in (("system", "sync"), ("user", "deployer")):
        shutil.rmtree(project.folder / "ping-tokens", ignore_errors=True)
        assert list(
            from_crontab(project, "0 1 * * * deployer /srv/sync", "--form", form).probes
        ) == [name]


def test_timers_get_their_calendar_or_their_period_and_room_for_their_delay(project):
    timers = {
        "report.timer": "OnCalendar=hourly\nRandomizedDelaySec=1h 30min\n",
        "report.timer.d/own.conf": "OnCalendar=\n; a remark\nOnCalendar=Mon..Fri \\\n 12:00\n"
        "OnCalendar=Sat 9:00 UTC",
        "sweep.timer": "OnBootSec=5min\nOnUnitActiveSec=900\nUnit=broom.service",
        "once.timer": "OnBootSec=5min",
        "dump@.timer": "OnCalendar=weekly",
    }
    (project.folder / "report.timer.d").mkdir()
    for name, text in timers.items():
        (project.folder / name).write_text(f"[Unit]\nDescription=x\n[Timer]\n{text}")
    found = discover(project, "systemd", *(n for n in timers if "/" not in n), "--timezone", "UTC")
    report, sweep = found.probes.values()
    assert (report["on_calendar"], report["grace"]) == (["Mon..Fri  12:00", "Sat 9:00 UTC"], "150m")
    assert (sweep["every"], sweep["grace"]) == ("15m", "15m")
    assert "systemctl edit broom.service" in found.errors
    assert [each in found.comments for each in ("does not repeat", "a template")] == [True, True]

    unit = project.folder / "report.service"
    added = re.search(r"\[Service\]\n.*", found.errors)[0]
    unit.write_text(f"{added}\nExecStart=/bin/true\n")
    command = [program("systemd-analyze", "systemd"), "verify", unit]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert (checked.returncode, "report.service" in checked.stderr) == (0, False)
    project.write(
        found.text.replace("name: report\n    kind", "name: renamed\n    kind").replace(
            "[report]", "[renamed]"
        )
    )
    assert discover(project, "systemd", "report.timer").probes == {}


@pytest.mark.parametrize("start", ["2027-03-26 12:00", "2027-10-29 12:00"])
@pytest.mark.parametrize(
    "line", ["daily", "*-*-* 02:30", "Sun *:0/45", "*-*~01 6:00", "2:15 America/New_York"]
)
def test_on_calendar_has_the_slots_of_systemd_when_the_clocks_change(line, start):
    command = [program("systemd-analyze", "systemd"), "calendar", "--iterations=8", line]
    env = {"TZ": "Europe/Paris"}
    said = subprocess.check_output([*command, f"--base-time={start} UTC"], env=env, text=True)
    wanted = [
        datetime.fromisoformat(f"{each}Z").timestamp()
        for each in re.findall(r"in UTC\): \w+ (.{19})", said)
    ]
    slots = OnCalendar((line,), "Europe/Paris").after(
        datetime.fromisoformat(f"{start}Z").timestamp()
    )
    assert list(islice(slots, 8)) == wanted


def test_a_heartbeat_on_a_calendar_replaces_the_default_schedule_and_misses_its_slots(project):
    since = (datetime.now(UTC) - timedelta(days=14, hours=1)).isoformat(timespec="seconds")
    probe = {"name": "p", "kind": "heartbeat", "on_calendar": ["Mon 12:00", "Thu 12:00"]}
    project.write(
        {
            "probes": [probe | {"file": "none-*", "since": since}],
            "promises": [{"name": "x", "probes": "p"}],
        }
    )
    [run] = project.json("run")
    assert (run["reason"], run["missed"]) == ("missed_run", 4)
    [promise] = project.json("coverage")
    assert promise["probes"][0]["terms"][0]["seconds"] == 4 * 86400


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"on_calendar": "Mun 12:00"}, "bad day-of-week"),
        ({"on_calendar": "02-30"}, "no such day"),
        ({"on_calendar": "2030-01-01"}, "names years"),
        ({"on_calendar": "*:*:0/10"}, "use `every`"),
        ({"on_calendar": "daily", "cron": "@daily"}, "a probe has one schedule"),
        ({"on_calendar": "daily", "kind": "command", "command": ["true"]}, "unknown key"),
    ],
)
def test_a_wrong_calendar_is_refused(project, keys, message):
    result = project.write({"probes": [{"name": "p", "kind": "heartbeat"} | keys]}).cli("validate")
    assert (result.returncode, message in result.stderr) == (2, True)


def test_a_name_comes_from_the_program_and_never_from_a_password(project):
    commands = {
        "mysqldump": "MYSQL_PWD='Xk3;secret' mysqldump db",
        "b": "export PW='aa|secret'; /opt/b.sh",
        "rake": "bash -lc 'cd /app && rake jobs:run'",
        "vacuumdb": "sudo -u postgres vacuumdb",
        "sync": "flock -n /tmp/x /opt/sync.sh",
        "job": "PW='secret /opt/left-open",
    }
    lines = "\n".join(f"@daily {each}" for each in commands.values())
    assert list(from_crontab(project, lines, "--form", "user").probes) == list(commands)


def test_jobs_that_share_a_program_and_a_schedule_get_their_own_heartbeats_and_tokens(project):
    first = from_crontab(project, "@daily /opt/db/backup.sh")
    assert from_crontab(project, "@daily /opt/db/backup.sh").errors == first.errors
    project.write(first.text)
    project.write(first.text + from_crontab(project, "@daily /opt/files/backup.sh").text)
    assert len({probe.token for probe in project.load().probes.values()}) == 2

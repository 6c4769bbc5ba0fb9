"""Each limit of docs/limits.md, tried on the real command under a cap on memory and time.

An input just within a limit must work, and one far beyond must be refused in words that name it.
"""

import gzip
import itertools
import json
import os
import re
import resource
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from PIL import Image

from tests.support import media, providers
from tests.support.agent import Agent
from tests.support.servers import Answer

MB = 10**6
MEMORY, CPU_SECONDS, SECONDS = 1500 * MB, 90, 600
HOME = {"name": "p", "kind": "http", "url": "http://127.0.0.1/"}
ASK = {"kind": "generation", "api": "openai-chat", "model": "m", "prompt": "?"}
LOG = {"kind": "log", "file": "log.csv", "from": "start", "tool_field": "tool", "tools_from": ["a"]}


def cap(process):
    resource.prlimit(process.pid, resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.prlimit(process.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def cost_of(process):
    """Peak MB and CPU seconds. getrusage would count what this process held at the fork."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    peak = int(found[1]) * 1024 // MB if found else 0
    return peak, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def report(name, size, began, peak, cpu):
    seconds = time.monotonic() - began
    print(f"\n{name:<18}{size:>26,}{seconds:>7.1f} s{cpu:>7.1f} s CPU{peak:>6} MB", end=" ")


class Trial:
    """Its methods set up an input, and return the arguments of the command that reads it."""

    def __init__(self, project, server):
        self.project, self.server = project, server

    def file(self, name, content):
        (self.project.folder / name).write_bytes(content)
        return name

    def zeros(self, name, size, start=b""):
        with (self.project.folder / name).open("wb") as stream:
            stream.write(start)
            stream.truncate(size)
        return name

    def validate(self, probe=HOME, more=""):
        self.project.write(f"defaults: {{every: 1h}}\nprobes: [{json.dumps(probe)}]\n{more}")
        return ["validate"]

    def run(self, probe, **top):
        self.project.write({"probes": [{"name": "p", "timeout": "8m"} | probe], **top})
        return ["run", "--json"]

    def get(self, script, **more):
        return self.run({"kind": "http", "url": self.server(script).url} | more)

    def ask(self, answer, **more):
        return self.run(ASK | {"base_url": self.server(answer).url} | more)

    def outcome(self, name, size, arguments):
        log, began, cost = self.project.folder / f"{size}.out", time.monotonic(), (0, 0)
        with self.project.start(*arguments, log=log) as process:
            cap(process)
            while process.poll() is None:
                assert time.monotonic() - began < SECONDS, f"still running after {SECONDS} s"
                with suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
                    cost = tuple(map(max, cost, cost_of(process)))
                time.sleep(0.02)
        report(name, size, began, *cost)
        said = log.read_text()
        assert not re.search("Traceback|MemoryError|crashed", said), said[-2000:]
        return process.returncode, said


def config_size(trial, size):
    arguments = trial.validate(more="x-many:\n" + "- a\n" * (min(size, 20 * MB) // 4))
    if size > 20 * MB:
        trial.zeros("watcher.yaml", size)
    return arguments


def probes(trial, count):
    matrix = {"a": list(range(count // 10_000)), "b": list(range(10_000))}
    return trial.validate(HOME | {"name": "p{{ a }}-{{ b }}", "matrix": matrix})


def aliases(trial, size):
    lines = [f"x-0: &a0 {'x' * 9900}"]
    for n in range(1, len(str(size // 10_000))):
        lines.append(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]")
    top = ", ".join([f"*a{n}"] * (int(str(size)[0]) - 1))
    return trial.validate(more="\n".join([*lines, f"x-top: [{top}]"]))


def variables(trial, size):
    body = f"${{file:{trial.file('part', b'x' * MB)}}}" * (size // MB)
    return trial.validate(HOME | {"method": "POST", "body": body})


def variable_file(trial, size):
    return trial.validate(HOME | {"description": f"${{file:{trial.zeros('part', size)}}}"})


def control_file(trial, size):
    controls = {"bad": [{"file": trial.zeros("sample", size)}]}
    return trial.validate(HOME | {"expect": {"text": {"contains": "a"}}, "controls": controls})


def input_media(trial, size):
    return trial.ask(
        providers.text("openai-chat", "A"), input_media=[trial.zeros("a.png", size, media.png())]
    )


def body(trial, size):
    items = b"[" + b"0," * (min(size, 10 * MB) // 2 - 2) + b"0]"
    packed = gzip.compress(items) if size <= 10 * MB else gzip.compress(b"0" * 1000 * MB, 1)
    answer = Answer(200, packed, {"content-encoding": "gzip"})
    return trial.get(answer, expect={"json": {"$[0]": 0}})


def stream(trial, size):
    event = b'data: {"choices":[{"delta":{"content":"a"}}]}\n\n'
    end = providers.text("openai-chat", "A", stream=True)
    return trial.ask(Answer(200, event * (size // len(event)) + end.body, end.headers), stream=True)


def redirects(trial, count):
    left = iter(range(count, -1, -1))
    return trial.get(
        lambda _: Answer(302, "", {"location": f"/{n}"}) if (n := next(left)) else Answer()
    )


def pages(trial, count):
    left = iter(range(count - 1, -1, -1))
    paginate = {"next": "$.next", "param": "after", "max_pages": 1000}
    return trial.get(lambda _: Answer(200, {"next": next(left) or None}), paginate=paginate)


def tool_pages(trial, count):

    agent, left = Agent(), iter(range(count - 1, -1, -1))

    def page(method, _):
        if method == "tools/list":
            tools = [{"name": f"t{(n := next(left))}", "inputSchema": {"type": "object"}}]
            return {"tools": tools} | ({"nextCursor": str(n)} if n else {})
        return None

    agent.twist = page
    targets = {"a": {"mcp": {"url": trial.server(agent).url}}}
    return trial.run({"kind": "tools", "target": "a"}, targets=targets)


def pixels(trial, count):
    image = Image.new("1", (8000, count // 8000))
    return trial.get(Answer(200, media.encoded(image, "png")), expect={"media": {}})


def animation(trial, count, side):
    first, *rest = itertools.islice(
        itertools.cycle([Image.new("L", (side, side), shade) for shade in (0, 255)]), count
    )
    gif = media.encoded(first, "gif", save_all=True, append_images=rest, optimize=False)
    targets = {"a": {"base_url": trial.server(Answer(200, gif)).url, "max_body": "50MB"}}
    probe = {"kind": "http", "target": "a", "url": "/", "expect": {"media": {}}}
    return trial.run(probe, targets=targets)


def video_pixels(trial, count):
    frames = [Image.new("RGB", (1920, 1080))] * (count // (1920 * 1080))
    return trial.get(Answer(200, media.filmed(frames, preset="ultrafast")), expect={"media": {}})


def faithful(trial, size):
    source, output = ("".join(f"{word} {n:07}. " for n in range(size // 15)) for word in WORDS)
    return trial.get(Answer(200, output), expect={"faithful": {"source": source[:200_000]}})


def pattern(trial, size):
    return trial.get(Answer(200, "a" * size + "!"), expect={"text": {"not_matches": "^(a|aa)+$"}})


def output(trial, size):
    script = f"for _ in range({size // 1000}): print('x' * 999)".encode()
    return trial.run({"kind": "command", "command": [sys.executable, trial.file("s.py", script)]})


def log_row(trial, size):
    trial.file("log.csv", b"tool,note\na," + b"x" * (size - 3) + b"\na,b\n")
    return trial.run(LOG)


def heartbeat_file(trial, size):
    probe = {"kind": "heartbeat", "every": "1h", "file": trial.zeros("report", size, b"Total")}
    trial.project.write(
        {"probes": [probe | {"name": "p", "expect": {"text": {"contains": "Total"}}}]}
    )
    return ["run", "--json"]


def setting(probe):
    return lambda trial, size: trial.validate({"name": "p"} | probe(size))


WORDS = ("House", "Hause")
LIMITS = {
    "config_size": (config_size, 19_999_000, 50_000 * MB, "limit of 20 MB"),
    "probes": (probes, 50_000, 10**9, "limit of 50,000 probes"),
    "nesting": (
        lambda t, n: t.validate(more="x-a: " + "[" * (n - 1) + "]" * (n - 1)),
        64,
        5 * MB,
        "64 levels",
    ),
    "aliases": (aliases, 90 * MB, 9 * 10**14, "limit of 100 MB"),
    "variables": (variables, 99 * MB, 100_000 * MB, "limit of 100 MB"),
    "variable_file": (variable_file, MB, 50_000 * MB, "limit of 1 MB"),
    "control_file": (control_file, 10 * MB, 50_000 * MB, "10 MB"),
    "name": (setting(lambda n: HOME | {"name": "n" * n}), 200, 10 * MB, "200"),
    "duration": (setting(lambda n: HOME | {"every": f"{n}d"}), 3650, 10**14, "limit of 3650d"),
    "retries": (setting(lambda n: ASK | {"retries": n}), 10, 10**9, "10"),
    "samples": (setting(lambda n: ASK | {"samples": n, "max_distinct": 1}), 100, 10**9, "100"),
    "input_media": (input_media, 50 * MB, 50_000 * MB, "50 MB"),
    "body": (body, 10 * MB, 1000 * MB, "max_body"),
    "stream": (stream, 9_990_000, 100 * MB, "max_body"),
    "redirects": (redirects, 10, 10**9, "10 redirects"),
    "pages": (pages, 1000, 10**9, "max_pages"),
    "tool_pages": (tool_pages, 1000, 10**9, "1,?000 pages"),
    "pixels": (pixels, 40 * MB, 400 * MB, "40,000,000 pixels"),
    "frames": (lambda t, n: animation(t, n, 2), 7200, 30_000, "7,200 frames"),
    "animation_pixels": (
        lambda t, n: animation(t, n // MB, 1000),
        250 * MB,
        600 * MB,
        "250,000,000",
    ),
    "video_pixels": (video_pixels, 2500 * MB, 4000 * MB, "2,500,000,000"),
    "faithful": (faithful, 200_000, 9 * MB, "200,000"),
    "pattern": (pattern, 20, 9 * MB, "over 1 s"),
    "output": (output, MB, 100_000 * MB, "1 MB|1,000,000"),
    "log_row": (log_row, 4 * MB, 200 * MB, "limit of 4 MB"),
    "heartbeat_file": (heartbeat_file, 10 * MB, 50_000 * MB, "limit of 10 MB"),
}


@pytest.mark.timeout(3 * SECONDS)
@pytest.mark.parametrize("name", LIMITS)
def test_the_command_works_within_a_limit_and_names_it_beyond(project, server, name):
    prepare, within, beyond, words = LIMITS[name]
    trial = Trial(project, server)
    status, said = trial.outcome(name, within, prepare(trial, within))
    assert status == 0, said[:2000]
    assert '"outcome": "degraded"' not in said
    status, said = trial.outcome(name, beyond, prepare(trial, beyond))
    assert status in (1, 2) or '"outcome": "degraded"' in said, said[:2000]
    assert re.search(words, said), said[:2000]
    assert len(said) < 100_000


def test_findings_of_a_log_are_cut_to_their_limit(project, server):
    trial = Trial(project, server)
    for count in (1000, 300_000):
        trial.file("log.csv", b"tool,id\n" + b"".join(b"t%d,%d\n" % (n, n) for n in range(count)))
        status, said = trial.outcome("log_findings", count, trial.run(LOG | {"id_field": "id"}))
        assert (status, len(json.loads(said)["findings"])) == (1, 1000)


def test_missed_slots_are_all_counted_and_listed_to_their_limit(project, server):
    probe = {
        "name": "p",
        "kind": "heartbeat",
        "cron": "0 * * * *",
        "file": "none",
        "since": "2010-01-01",
    }
    project.write({"probes": [probe]})
    status, said = Trial(project, server).outcome("missed_slots", 100_000, ["run", "--json"])
    run = json.loads(said)
    assert (status, len(run["missed_slots"])) == (1, 1000)
    assert run["missed"] > 100_000


def test_the_daemon_answers_within_its_limits_and_names_them_beyond(project):
    project.write({"probes": [{"name": "p", "kind": "heartbeat"}]})

    def megabytes(size):
        return (b" " * min(MB, size - sent) for sent in range(0, size, MB))

    def silence(text=1, padding=0):
        entry = json.dumps({"probe": "p", "for": "1m", "reason": "x" * text}).encode()
        content = itertools.chain([entry], megabytes(padding - len(entry)))
        return served.http.post("/api/v1/silences", content=content)

    asked = {
        "api_body": (lambda n: silence(padding=n), 10 * MB, 500 * MB, "limit of 10 MB"),
        "text": (silence, 10_000, 9 * MB, "10,000 characters"),
        "api_page": (lambda n: served.http.get(f"/api/v1/runs?limit={n}"), 1000, 10**18, "1000"),
        "rid": (lambda n: served.http.get(f"/ping/p?rid={'r' * n}"), 64, 10_000, "64"),
        "exit_status": (lambda n: served.http.get(f"/ping/p/{n}"), 255, 10**8, "255"),
    }

    @contextmanager
    def measured(name, size):
        began, (_, before) = time.monotonic(), cost_of(served.process)
        yield
        peak, cpu = cost_of(served.process)
        report(name, size, began, peak, cpu - before)

    with project.serve() as served:
        cap(served.process)
        for name, (ask, within, beyond, words) in asked.items():
            with measured(name, within):
                assert ask(within).is_success
            with measured(name, beyond):
                answer = ask(beyond)
                assert (answer.is_client_error, words in answer.text) == (True, True), answer.text
        for size in (100_000, 500 * MB):
            with measured("ping_body", size):
                answer = served.http.post("/ping/p/start", content=megabytes(size))
                assert (answer.status_code, answer.headers["ping-body-limit"]) == (200, "100000")
        began = time.monotonic()
        with measured("pings", 400), ThreadPoolExecutor(50) as senders:
            answers = [r.status_code for r in senders.map(served.http.get, ["/ping/p/log"] * 400)]
        assert 100 <= answers.count(200) <= 101 + 5 * (time.monotonic() - began)
        assert set(answers) == {200, 429}
        assert served.http.get("/readyz").status_code == 200

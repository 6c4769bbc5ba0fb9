"""The shared Chromium: its processes, its cap on pages, its crashes and its absence."""

import asyncio
import os
import signal
import statistics
import time
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import pytest

from tests.support.processes import children, descendants, is_running
from tests.support.programs import eventually, program
from tests.support.servers import Answer
from watcher.model.run import Trigger
from watcher.transports.browser.settings import BrowserSettings
from watcher.transports.failures import Stopped

BROWSER = {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]}
SETTINGS = BrowserSettings(**BROWSER)
CHAT = {"kind": "chat_page", "prompt": "Hello", "preset": "gradio"}


@pytest.fixture(autouse=True)
def _installed():
    program("chromium", "chromium")


def drivers():
    """Playwright's, started by this process. Chromium is the child of one."""
    found = set()
    for pid in children(os.getpid()):
        with suppress(OSError):
            if b"run-driver" in Path(f"/proc/{pid}/cmdline").read_bytes():
                found.add(pid)
    return found


@pytest.mark.timeout(900)  # twenty pages take minutes on a loaded machine
def test_runs_on_a_page_that_never_loads_leave_no_process(project, server):
    def hang(_):
        site.closing.wait(900)

    site = server(hang)
    step = {"name": "p", "kind": "flow", "every": "1s", "timeout": "300ms"}
    step["steps"] = {"see": {"page": site.url}}
    chat = CHAT | {"name": "chat", "url": f"{site.url}/chat"}
    project.write({"browser": BROWSER, "probes": [step, chat]})
    counts, seen = [], set()

    with project.serve() as served:

        def runs_after_counting():
            time.sleep(0.4)  # asking without a pause would cost more than the runs
            seen.update(now := descendants(served.process.pid))
            if runs := len(served.runs("p")):
                counts.append((runs, len(now)))
            return runs

        eventually(lambda: runs_after_counting() >= 20, 700)
        assert {run["reason"] for run in served.runs("p")} == {"timeout"}
        assert project.cli("trigger", "chat").returncode == 0
        eventually(lambda: "GET /chat" in site.lines, 90)
        seen.update(descendants(served.process.pid))
        served.process.terminate()
        assert served.process.wait(60) == 0

    early = [count for runs, count in counts if runs <= 5]
    late = [count for runs, count in counts if runs >= 15]
    # A page that stayed open would add a process in each of the ten runs between.
    assert 2 <= statistics.median(late) <= statistics.median(early) + 3
    eventually(lambda: not any(map(is_running, seen)), 10)


on_the_shared_one = pytest.mark.asyncio(loop_scope="module")


@on_the_shared_one
async def test_a_page_beyond_the_cap_waits_for_room(chromium):
    settings = BrowserSettings(max_pages=2, **BROWSER)
    async with AsyncExitStack() as pages:

        def enter():
            return pages.enter_async_context(chromium.page(settings, {}))

        first = await enter()
        async with chromium.page(settings, {}):
            third = asyncio.create_task(enter())
            # The browser takes orders in turn, so it would have had the third page's by now.
            await asyncio.sleep(0.2)
            await (await first.context.new_page()).close()
            assert (third.done(), len(first.context.browser.contexts)) == (False, 2)

        assert (await third).context.browser is first.context.browser


@pytest.mark.parametrize("victim", ["chromium", "driver"])
async def test_a_crash_is_the_watchers_trouble_and_the_next_run_passes(project, server, victim):
    others = drivers()

    def answer(seen):
        if len(site.requests) == 1:
            (driver,) = drivers() - others
            doomed.update(descendants(driver))
            (pid,) = [driver] if victim == "driver" else children(driver)
            os.kill(pid, signal.SIGKILL)
            site.closing.wait(170)
        return Answer(200, "Welcome")

    site, doomed = server(answer), set()
    probe = {"name": "p", "kind": "flow", "steps": {"see": {"page": site.url}}}
    config = project.write({"browser": BROWSER, "probes": [probe]}).load()

    async with project.runner() as runner:
        crashed = (await runner.run(config, config.probes["p"], Trigger.MANUAL)).run
        after = (await runner.run(config, config.probes["p"], Trigger.MANUAL)).run

    assert (crashed.reason, after.outcome) == ("probe_error", "pass"), after.summary
    assert "the browser could not go on" in crashed.summary
    eventually(lambda: not any(map(is_running, doomed)))


@on_the_shared_one
async def test_a_bad_session_does_not_cost_other_runs_their_page(chromium):
    async with chromium.page(SETTINGS, {}) as page:
        with pytest.raises(Stopped) as stop:
            async with chromium.page(SETTINGS, {"storage_state": {"cookies": [{"name": "a"}]}}):
                pass

        assert stop.value.failure.reason == "probe_error"
        assert (await page.evaluate("1 + 1"), chromium.open_pages) == (2, 1)


@on_the_shared_one
async def test_new_flags_take_effect_once_the_browser_is_idle(chromium):
    changed = BrowserSettings(args=[*SETTINGS.args, "--user-agent=changed"])
    async with chromium.page(SETTINGS, {}) as old, chromium.page(changed, {}):
        assert await old.evaluate("navigator.userAgent") != "changed"
    async with chromium.page(changed, {}) as new:
        assert await new.evaluate("navigator.userAgent") == "changed"


def test_without_chromium_its_probes_say_what_to_install_and_others_run(project, server):
    url = server(Answer(200, "Welcome")).url
    probes = [
        CHAT | {"name": "chat", "url": url},
        {"name": "step", "kind": "flow", "steps": {"see": {"page": url}}},
        {"name": "plain", "kind": "http", "url": url},
    ]
    project.write({"browser": BROWSER, "probes": probes})
    project.env = dict.fromkeys(["PATH", "PLAYWRIGHT_BROWSERS_PATH"], str(project.folder))

    runs = {run["probe"]: run for run in project.json("run")}

    assert runs.pop("plain")["outcome"] == "pass"
    for run in (runs["chat"], runs["step"]):
        assert (run["reason"], run["reached"]) == ("probe_error", "not_sent")
        assert "apt-get install chromium" in run["summary"]


async def test_a_named_chromium_that_is_missing_is_not_replaced_by_another(project, server):
    probe = {"kind": "flow", "steps": {"see": {"page": server(Answer()).url}}}

    run = await project.run(probe, browser=BROWSER | {"executable": "nowhere"})

    assert run.reason == "probe_error"
    assert f"no Chromium at {project.folder / 'nowhere'}" in run.summary

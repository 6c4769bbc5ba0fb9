"""The practice chat page on loopback, and probes that drive it in one shared Chromium."""

import socket
import threading
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from tests.support.programs import eventually, program
from tests.support.project import Project
from watcher.demo.site import Site
from watcher.model.run import Trigger

BROWSER = {"args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]}
SELECTORS = {
    "composer": "#composer",
    "send": "#send",
    "answer": ".bot-message",
    "busy": "#stop",
    "error": "#error",
    "upload": "#upload",
    "needs_human": "#login, #captcha",
    "new_chat_confirm": "#new-chat-confirm",
    "new_chat_cancel": "#new-chat-cancel",
}
MENUS = {
    name: {"open": f"#{name} .open", "option": f"#{name} [role^=menuitem]", "more": ".more"}
    for name in ("mode", "model", "power", "feature")
}
IMAGE = {"prompt": "Draw a red circle.", "want": "image"}
VIDEO = {"prompt": "Make a video of a ball.", "want": "video"}
WAITED_OUT = {"timeout": "5s"}
"""For verdicts that come only when the time is up."""


@contextmanager
def serving_app(app):
    """Its URL."""
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, lifespan="off", ws="none", loop="asyncio")
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            eventually(lambda: server.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            thread.join(30)


@asynccontextmanager
async def shared_runner(folder):
    program("chromium", "chromium")
    async with Project(folder).runner() as runner:
        yield runner


class Canary:
    """A site of its own, and a probe whose name keeps its budget apart in the shared store."""

    def __init__(self, runner, project, site, url):
        self.runner, self.project, self.site, self.url = runner, project, site, url
        self.finished = None

    @property
    def prompts(self):
        return [each.text for each in self.site.chat.prompts]

    def did(self, what):
        return [each.value for each in self.site.chat.actions if each.what == what]

    def switch(self, *faults, on=True):
        for name in faults:
            self.site.faults.switch(f"chat-{name}", on)

    async def run(self, *faults, path="/chat", selectors=None, targets=None, **settings):
        """A selector that is None is left out."""
        self.switch(*faults)
        probe = {
            "name": self.project.folder.name,
            "kind": "chat_page",
            "url": self.url + path,
            "prompt": "Say hello.",
            "timeout": "60s",
            "stable_for": "300ms",
            "selectors": {k: v for k, v in (SELECTORS | (selectors or {})).items() if v},
            "menus": MENUS,
        }
        top = {"browser": BROWSER, "targets": targets or {}}
        self.project.write(top | {"probes": [probe | settings]})
        return await self.again()

    async def again(self, recheck=None):
        config = self.project.load()
        (probe,) = config.probes.values()
        self.finished = await self.runner.run(config, probe, Trigger.MANUAL, recheck=recheck)
        return self.finished.run


@contextmanager
def practice_chat(runner, project):
    site = Site()
    with serving_app(site.app) as url:
        yield Canary(runner, project, site, url)

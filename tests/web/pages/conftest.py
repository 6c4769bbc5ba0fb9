"""A daemon in this process, and its pages as a reader and a browser get them."""

import asyncio
import time
from contextlib import AsyncExitStack, closing
from html.parser import HTMLParser
from urllib.parse import urljoin

import httpx
import pytest
from playwright.async_api import async_playwright

from tests.support.chat import BROWSER
from tests.support.programs import program
from tests.support.runs import made_run
from watcher.service.serve import running_daemon
from watcher.store import incidents, states
from watcher.store.connect import connect
from watcher.web.access import Access
from watcher.web.callers import NAME_COOKIE
from watcher.web.server import listen, url_of


class Page(HTMLParser):
    def __init__(self, reply):
        super().__init__()
        self.reply, self.status, self.html = reply, reply.status_code, reply.text
        self.path, self.tags, self._words = reply.url.path, [], []
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._words.append("" if tag in ("a", "b", "code", "span", "time") else " ")

    def handle_data(self, data):
        self._words.append(data)

    def addresses(self, tag="a", attribute="href"):
        found = (values.get(attribute) for name, values in self.tags if name == tag)
        return [urljoin(self.path, each) for each in found if each]

    def shown(self):
        """The hidden field that its forms send."""
        return next(values["value"] for _, values in self.tags if values.get("name") == "shown")

    def hidden(self, *names):
        """The values of these hidden fields, as a form sends them."""
        fields = {v["name"]: v["value"] for _, v in self.tags if v.get("type") == "hidden"}
        return {name: fields[name] for name in names}

    @property
    def briefing(self):
        """The text of an incident's first screen."""
        return self.text.partition("Incidents / #")[2].partition("Timeline newest first")[0]

    def accept_form(self):
        """The hidden fields that its Accept button sends."""
        [expected] = (v["value"] for _, v in self.tags if v.get("name") == "expected")
        return {"shown": self.shown(), "expected": expected}

    def following(self):
        links = (values["href"] for _, values in self.tags if values.get("rel") == "next")
        return next((urljoin(self.path, each) for each in links), None)


class Watched:
    def __init__(self, daemon, http, url):
        self.daemon, self.http, self.url = daemon, http, url

    async def get(self, path, headers=None):
        return Page(await self.http.get(path, headers=headers))

    async def post(self, path, headers=None, **fields):
        return Page(await self.http.post(path, data=fields, headers=headers))

    async def json(self, path):
        return (await self.http.get(f"/api/v1/{path}")).json()

    async def tab(self, browser, name="Sam", **options):
        """A browser's page, for someone who has given their name before."""
        page = await browser.new_page(**options)
        await page.context.add_cookies([{"name": NAME_COOKIE, "value": name, "url": self.url}])
        return page

    async def as_person(self, name, path, **fields):
        return await self.post(path, {"x-watcher-name": name}, **fields)

    async def run_now(self, probe="home"):
        """The probe's page once a new run has ended."""
        asked = (await self.post(f"/probes/{probe}/run")).reply.url
        return await self.showing(asked, "The run that you asked for has ended")

    async def fail_with(self, reason, name="home"):
        """Raise a new alert for a made-up run. The probe must have an open incident."""

        def follow(connection):
            probe, state = self.daemon.config.probes[name], states.get(connection, name)
            run = made_run(now := time.time(), reason, probe=name)
            incidents.follow(connection, probe, run, state, now)

        await self.daemon.store.write(follow)

    async def showing(self, path, words):
        async with asyncio.timeout(60):
            while words not in (page := await self.get(path)).text:
                await asyncio.sleep(0.05)
        return page


@pytest.fixture
async def browser():
    path = program("chromium", "chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, **BROWSER)
        yield browser
        await browser.close()


@pytest.fixture
async def watch(project):
    """Call it with probes and top-level keys. Each probe runs once, at the start.

    `rules` is the config's `access` block, and `access` is what the command line says.
    """
    async with AsyncExitStack() as opened:

        async def start(*probes, access=None, rules=None, **top):
            top |= {"access": rules} if rules else {}
            usual = {"name": "home", "kind": "http", "every": "3000d"}
            config = project.write({"probes": [usual | each for each in probes], **top}).load()
            database = opened.enter_context(closing(connect(str(project.db))))
            listener = opened.enter_context(listen("127.0.0.1", 0))
            url = url_of(listener)
            daemon = await opened.enter_async_context(
                running_daemon(project.config_path, config, database, listener, access or Access())
            )
            daemon.scraped()  # or no promise would be covered, for lack of a route to a person
            http = httpx.AsyncClient(
                base_url=url,
                headers={"accept": "text/html"},
                follow_redirects=True,
                trust_env=False,
                verify=False,  # loading the certificates is slow, and this is plain HTTP
                timeout=60,
            )
            return Watched(daemon, await opened.enter_async_context(http), url)

        yield start

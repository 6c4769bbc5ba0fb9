"""Pages as they are built today: in shadow roots, with rich editors, and behind a login."""

import pytest

from tests.support.pages import html, site
from tests.support.servers import Answer
from tests.support.wire import Authority
from watcher.config.problems import ConfigError

pytestmark = pytest.mark.asyncio(loop_scope="module")

PAGE = """<div id="app"></div><script>
const shadowed = (className, inner) => {
  const host = Object.assign(document.createElement("div"), {className});
  host.attachShadow({mode: "open"}).innerHTML = inner;
  return host;
};
const app = document.getElementById("app").attachShadow({mode: "open"});
const hint = '<span contenteditable="false" style="pointer-events: none">Ask me</span>';
app.innerHTML = `<main></main><div id="box" contenteditable>${hint}</div><button>Send</button>`;
const [log, box, button] = app.children;
log.append(shadowed("bot", "<p>An old answer: Paris</p>"));
// Like a rich editor, it takes the text itself, and draws it a moment later.
box.onbeforeinput = (event) => {
  event.preventDefault();
  setTimeout(() => box.innerHTML = event.data.FORMAT, 200);
};
button.onclick = async () => {
  log.append(shadowed("user", box.innerHTML));
  const reply = await (await fetch("/ask", {method: "POST", body: box.innerText})).json();
  box.innerHTML = hint;
  log.append(shadowed("bot", reply.answer));
  if (reply.error) log.append(shadowed("error", reply.error));
};
</script>"""
MARKDOWN = r"""replace(/\*\*(.*?)\*\*/g, "<b>$1</b>").replace(/^\d\. (.*)/gm, "<li>$1</li>")
    .replace(/"(.*?)"/g, "\u201c$1\u201d").replace("--", "\u2014").replace(":smile:", "\u263a")"""
PROMPT = 'Name the **capital** of "France" -- quickly :smile:\n1. One word\n2. No more'
SELECTORS = dict.fromkeys(("busy", "upload", "needs_human", "new_chat_confirm", "new_chat_cancel"))
SELECTORS |= {"composer": "#box", "send": "button", "answer": ".bot", "error": ".error"}


@pytest.fixture
def page(chat, server):
    async def run(reply, formats=MARKDOWN, tls=None, **settings):
        pages = {"/": html(PAGE.replace("FORMAT", formats)), "/ask": Answer(200, reply)}
        run.site = server(site(pages), tls=tls)
        chat.url = run.site.url
        if target := settings.pop("target", None):
            settings |= {"target": "t", "targets": {"t": {"base_url": chat.url} | target}}
        done = await chat.run(path="/", prompt=PROMPT, selectors=SELECTORS, **settings)
        run.prompts = [seen.body.decode() for seen in run.site.requests if seen.path == "/ask"]
        return done

    return run


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ({"answer": "<p>Paris</p>"}, None),
        ({"answer": "<p>Lyon</p>"}, "invalid_output"),
        ({"answer": "&lt;think>Paris?&lt;/think> Lyon"}, "invalid_output"),
        ({"answer": "<p>Paris</p>", "error": "<p>It broke</p>"}, "unclassified"),
    ],
)
async def test_a_reformatted_prompt_is_sent_once_and_shadow_roots_are_read(page, reply, reason):
    run = await page(reply, expect={"text": {"contains": "Paris"}})

    assert run.reason == reason, run.summary
    assert [each.split("\n")[0] for each in page.prompts] == [
        "Name the capital of \u201cFrance\u201d \u2014 quickly \u263a"
    ]


async def test_a_prompt_that_the_editor_cuts_short_is_not_sent(page):
    run = await page({"answer": "Paris"}, "slice(0, 30)")

    assert (run.reason, page.prompts) == ("composer_missing", [])


async def test_a_targets_ca_and_credentials_are_used(page, project):
    authority = Authority(project.folder)
    target = {"tls": authority.trusted, "auth": {"bearer": "token-of-the-target"}}

    run = await page({"answer": "Paris"}, tls=authority.context(), target=target)

    assert run.outcome == "pass", run.summary
    sent = {seen.path: seen.headers.get("authorization") for seen in page.site.requests}
    assert sent["/"] == sent["/ask"] == "Bearer token-of-the-target"


async def test_credentials_that_would_not_reach_the_page_are_refused(project):
    target = {"base_url": "https://api.example.com", "auth": {"bearer": "token-of-the-target"}}
    probe = {"name": "p", "kind": "chat_page", "url": "https://chat.example.com", "target": "t"}
    probe |= {"preset": "gradio", "prompt": "Hello"}

    with pytest.raises(ConfigError, match="go to its own origin only"):
        project.write({"targets": {"t": target}, "probes": [probe]}).load()

"""`watcher demo` as a visitor meets it, on a machine with no Chromium."""

import html
import re

import httpx
import pytest

from tests.support.programs import eventually


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.mark.slow
def test_a_visitor_switches_faults_and_sees_them_caught_and_resolved(project):
    log = project.folder / "demo.log"
    project.env = {"WATCHER_CHROMIUM": str(project.folder / "no-chromium")}
    with project.start("demo", "--listen", "127.0.0.1:0", log=log) as process:
        url = eventually(lambda: re.match(r"Open +(\S+)/demo", log.read_text()), 90)[1]
        with httpx.Client(base_url=url, trust_env=False, timeout=90, follow_redirects=True) as http:

            def row(fault, showing=""):
                def found():
                    page = http.get("/demo").text
                    markup = re.search(rf'<tr id="{fault}">.*?</tr>', page, re.DOTALL)[0]
                    return showing in text_of(markup) and markup

                return eventually(found, 90)

            def press(markup, label):
                form = rf'action="\./([^"]+)"><button(?: name="(\w+)" value="(\w+)")?[^>]*>{label}<'
                action, name, value = re.search(form, markup).groups()
                return http.post(action, data={name: value} if name else {}).raise_for_status()

            assert "default-src 'none'" in http.get("/demo").headers["content-security-policy"]
            assert "A draft is never shown" in http.get("/demo").text
            assert "<button" not in row("chat-login-wall", "left out there is no Chromium")
            assert http.post("/demo/chat-login-wall", data={"switch": "on"}).status_code == 404
            assert http.post("/demo/typo", data={"switch": "on"}).status_code == 404
            assert http.post("/demo/bare-delete", data={"switch": "up"}).status_code == 400

            assert "caught" not in row("unknown-tool-calls")
            press(row("unknown-tool-calls"), "Switch on")
            caught = row("unknown-tool-calls", "Incident #")
            bound = http.get("/api/v1/coverage").json()
            (bound,) = [p["worst_case_seconds"] for p in bound if p["promise"].startswith("tool-c")]
            told = rf"tool-calls {bound:g} s caught after [\d.]+ s unknown_tool_called in model"
            assert re.search(told, text_of(caught))
            evidence = re.search(r'href="\./(runs/\w+)"', caught)[1]
            assert "publish_article" in http.get(evidence).text
            press(caught, "Switch off")

            row("stale-read", "stale_read in read_path")
            press(http.get("/demo").text, "Switch all off")
            press(row("unknown-tool-calls", "waits for an acknowledgement"), "Acknowledge")
            for fault in ("unknown-tool-calls", "stale-read"):
                row(fault, "resolved")
            ours = {"open": "true", "probe": ["articles", "tool-calls"]}
            assert http.get("/api/v1/incidents", params=ours).json() == []
            assert "caught" not in row("bare-delete")

    story = r"Left out +A login wall.*PASS articles.*FAIL articles +stale_read.*Caught after"
    assert re.search(story, log.read_text(), re.DOTALL)
    assert ("Traceback" in log.read_text(), process.returncode) == (False, 0)

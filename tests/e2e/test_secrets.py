"""Secrets that a target echoes appear in nothing that the watcher prints, serves or stores."""

import base64
import json
import sqlite3
import sys
import zlib
from contextlib import closing

from tests.support.cms import STEPS, readme
from tests.support.programs import eventually
from tests.support.servers import Answer

CONFIG = """
    targets:
      api:
        base_url: ${SITE}
        auth: {bearer: "${API_KEY}"}
        headers: {x-api-key: "${SECOND_KEY}"}
    probes:
      - name: echo
        kind: flow
        target: api
        every: 1s
        steps:
          open: {url: /open, capture: {pin: {json: $.pin, secret: true}}}
          echo:
            method: POST
            url: /echo/{{ pin }}?who=${WHO}
            json: {note: "${DB_PASSWORD}"}
          basic: {url: "http://me:${WORD}@${HOST}/echo"}
"""
# Letters and digits are the same in every encoding but base64, so each secret begins with some.
GIVEN = {
    "API_KEY": "Zq1bearer/+x\n",
    "SECOND_KEY": "Zq2header",
    "WHO": "Zq3query é&",
    "DB_PASSWORD": 'Zq4body"\\',
    "WORD": "Zq5user@",
}
SIGNS = [f"Zq{n}" for n in range(1, 9)] + [base64.b64encode(b"me:Zq5user@").decode()[4:12]]


def echo(seen):
    if seen.path == "/open":
        body = {"pin": "Zq6pin", "refresh_token": "Zq7refresh"}
        return Answer(200, body, {"set-cookie": "sid=Zq8cookie"})
    return Answer(500, {"echoed": [seen.target, seen.body.decode(), seen.headers, "Zq7refresh"]})


def test_echoed_secrets_appear_nowhere(project, server):
    site = server(echo)
    project.env = GIVEN | {"SITE": site.url, "HOST": f"127.0.0.1:{site.port}"}
    project.write(CONFIG)
    shown = {}
    with project.serve() as served:
        first = eventually(served.runs)[-1]["id"]
        for route in ("/metrics", "/api/v1/probes", "/api/v1/runs"):
            shown[route] = served.http.get(route).text
        shown["api"] = served.http.get(f"/api/v1/runs/{first}").text
    shown["log"] = served.log.read_text()
    for command in (["run"], ["runs", "--json"], ["show", first], ["show", first, "--json"]):
        result = project.cli(*command)
        shown[" ".join(command)] = result.stdout + result.stderr
        assert "server_error" in result.stdout
    with closing(sqlite3.connect(project.db)) as database:
        rows = database.execute("select data from evidence")
        shown["evidence"] = b"".join(zlib.decompress(data) for (data,) in rows).decode()
    shown["files"] = "".join(f.read_text("latin-1") for f in project.folder.glob("watcher.db*"))

    sent = repr(site.requests)
    assert [sign for sign in SIGNS if sign not in sent] == ["Zq5", "Zq7"]
    assert all("echoed" in shown[place] for place in ("api", "log", "run", "evidence", "files"))
    assert [(place, s) for place, text in shown.items() for s in SIGNS if s in text] == []


PLANTED = {
    "DATABASE_URL": "postgres://app:Yk01dsn%2Fword@db.internal:5432/shop",
    "REPORTS": "Server=reports.internal;User Id=sa;Password=Yk02 ado;",
    "SLACK_WEBHOOK_URL": "§/services/T0A1/B0B2/Yk03webhookPath",
    "PRIVATE_KEY": "\n".join(
        ["-----BEGIN PRIVATE KEY-----", "Yk04" * 16, "Yk05" * 9, "-----END PRIVATE KEY-----"]
    ),
}
CHECKER = """
import os, sys, urllib.parse
password = urllib.parse.unquote(urllib.parse.urlsplit(os.environ["DB"]).password)
lines = os.environ["PEM"].splitlines()
alone = [password, sys.argv[1].partition("=")[2], sys.argv[3], sys.argv[4], lines[2]]
print("refused", *alone, *sys.argv[1:], os.environ["DB"], os.environ["ADO"])
print("at db.internal", lines[1], file=sys.stderr)
sys.exit(2)
"""
REPLY = {
    "token": "Yk09replyToken",
    "api_key": "Yk10replyKey",
    "download": "https://files.example.com/a.png?se=2030-01-01&sig=Yk11azure%3D",
    "max_tokens": 4096,
    "token_count": "20480",
    "request_id": "req_8f3a9c2e1b",
}
NEEDED = ["db.internal", "reports.internal", "4096", "20480", "req_8f3a9c2e1b", "/health/ready"]


def planted_probes(site):
    words = ["--password=Yk06argument", "--token", "Yk07argument", "${file:word}"]
    env = {"DB": "${DATABASE_URL}", "ADO": "${REPORTS}", "PEM": "${PRIVATE_KEY}"}
    create = {"json": STEPS["create"]["json"] | {"source": "${DATABASE_URL}"}}
    probes = {
        "checker": {"kind": "command", "command": [sys.executable, "check.py", *words], "env": env},
        "hook": {"kind": "http", "url": "${SLACK_WEBHOOK_URL}"},
        "reply": {
            "kind": "http",
            "url": f"{site}/health/ready",
            "expect": {"json": {"$.token": "a"}},
        },
        "rows": {"kind": "log", "file": "rows.jsonl", "from": "start", "forbid": {"$.ok": False}},
        "cycle": readme({"create": create}),
    }
    about = {"description": "Reads ${DATABASE_URL}.", "labels": {"db": "${DATABASE_URL}"}}
    return [probe | about | {"name": name} for name, probe in probes.items()]


def test_secrets_that_only_their_shape_or_place_shows_appear_nowhere(project, server, cms):
    def script(seen):
        if seen.path == "/health/ready":
            return Answer(200, REPLY)
        return Answer(404, f"no hook {seen.path.rpartition('/')[2]} at {seen.path}")

    site, pager = server(script), server(Answer(200))
    refusal = Answer(500, "<Error><SessionToken>Yk12xmlField</SessionToken></Error>")
    cms.twist = lambda seen, answer: refusal if seen.method == "DELETE" else answer()
    project.env = {name: value.replace("§", site.url) for name, value in PLANTED.items()}
    (project.folder / "check.py").write_text(CHECKER)
    (project.folder / "word").write_text("Yk08fromAFile\n")
    row = {
        "ok": False,
        "url": "/k?X-Amz-Signature=Yk13amazon",
        "arguments": {"password": "Yk14row"},
    }
    (project.folder / "rows.jsonl").write_text(json.dumps(row) + "\n")
    probes = planted_probes(site.url)
    names = [probe["name"] for probe in probes]
    project.write({"probes": probes, "targets": cms.targets, "notify": "json" + pager.url[4:]})

    def paged():
        return "\n".join(seen.json["title"] + seen.json["message"] for seen in pager.requests)

    with project.serve() as served:
        project.cli("trigger", *names, "--wait")
        eventually(lambda: all(name in paged() for name in names))
        runs = [served.runs(name)[-1]["id"] for name in names]
        incidents = [each["id"] for each in served.http.get("/api/v1/incidents").json()]
        lists = ["probes", "runs", "incidents", "coverage", *(f"runs/{each}" for each in runs)]
        pages = ["", "metrics", "probes", "incidents", "coverage", "review", *lists[4:]]
        pages += [f"probes/{name}" for name in names] + [f"incidents/{n}" for n in incidents]
        routes = [f"/api/v1/{each}" for each in lists] + [f"/{each}" for each in pages]
        shown = {route: served.http.get(route).raise_for_status().text for route in routes}
    shown |= {"pager": paged(), "log": served.log.read_text()}
    commands = [["run", "checker", "hook"], ["runs", "--json"], ["incidents"], ["cleanup"]]
    commands += [["review"], ["review", "--json"], ["selftest"], ["replay", runs[2]]]
    for command in [*commands, *(["show", each, "--full"] for each in runs)]:
        result = project.cli(*command)
        assert result.returncode in (0, 1), result.stderr
        shown[" ".join(command)] = result.stdout + result.stderr
    with closing(sqlite3.connect(project.db)) as database:
        rows = database.execute("select data from evidence")
        shown["evidence"] = b"".join(zlib.decompress(data) for (data,) in rows).decode()
    shown["files"] = "".join(f.read_text("latin-1") for f in project.folder.glob("watcher.db*"))

    signs = [f"Yk{number:02}" for number in range(1, 15)]
    assert [(place, s) for place, text in shown.items() for s in signs if s in text] == []
    places = ("pager", "log", "review", "cleanup", "files")
    assert [each for each in places if "removed" not in shown[each]] == []
    assert [each for each in NEEDED if each not in shown["evidence"]] == []

"""Secrets that a target echoes appear in nothing that the watcher prints, serves or stores."""

import base64
import sqlite3
import zlib
from contextlib import closing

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

"""The logs of web servers are read as they come."""

from datetime import UTC, datetime

import httpx
import pytest

from tests.support.nginx import nginx
from tests.support.programs import eventually

ERRORS = {"tool_field": None, "tools_from": None, "forbid": {"$.status": {"min": 500}}}
ONSET = datetime(2026, 3, 4, 11, tzinfo=UTC).timestamp()
W3C = """#Software: A server, version 10
#Version: 1.0
#Fields: date time cs-uri-stem sc-status
2026-03-04 10:00:00 /a 200
#Date: 2026-03-04 10:30:00
2026-03-04 11:00:00 - 503
"""
OF_W3C = ERRORS | {"forbid": {"$['sc-status']": {"min": 500}}}
HEAD, _, ROWS = W3C.partition("sc-status\n")


@pytest.mark.parametrize("time_field", ["date", "time"])
@pytest.mark.parametrize(
    "content",
    [
        W3C,
        W3C.replace("\n", "\r\n"),
        W3C.replace(" ", ",").replace(":,", ": "),
        f"{HEAD}sc-status\n" + ROWS.replace(" ", "\t"),
        W3C.replace(" ", "\t").replace("#Fields:", "#fields"),
    ],
    ids=["IIS", "CRLF", "Exchange", "CloudFront", "Zeek"],
)
async def test_a_header_after_fields_is_read(watch, content, time_field):
    watch.write(content)
    run = await watch.run(time_field=time_field, **OF_W3C)
    assert (run.reasons, run.details["rows"]) == (["expectation_failed"], 2), run.summary
    assert (run.details["findings"], run.faults[0].onset) == ({"503": 1}, ONSET)
    assert "line 6" in run.summary


@pytest.mark.parametrize("start", ["start", "end"])
async def test_new_fields_hold_from_their_line_on(watch, start):
    watch.write("#Fields: bytes sc-status\n900 200\n#Fields: sc-status bytes\n200 900\n")
    assert await watch.findings(**OF_W3C, **{"from": start}) == {}
    watch.append("200 901\n502 1\n")
    assert await watch.findings() == {"502": 1}
    watch.append("#Fields: code bytes\n504 1\n")
    assert 'no column "sc-status"' in (await watch.run()).summary


@pytest.mark.parametrize("before", ["", "example.com:443 "])
@pytest.mark.parametrize("after", ["", ' "-" "A \\"b\\" c"', ' "-" "A" "10.0.0.1" 0.003'])
async def test_the_common_and_combined_formats(watch, before, after):
    lines = [
        '::1 - - [04/Mar/2026:10:00:00 +0000] "GET /a?b=500 HTTP/1.1" 200 512',
        '10.0.0.1 - a b [04/Mar/2026:10:00:00 +0000] "\\x16\\x03" 400 -',
        '10.0.0.1 - - [04/Mar/2026:12:00:00 +0100] "POST /pay HTTP/2.0" 502 0',
    ]
    watch.write("".join(f"{before}{line}{after}\n" for line in lines))
    forbid = {"$.request_method": "POST", "$.request_uri": "/pay", "$.status": {"min": 500}}
    run = await watch.run(time_field="time_local", **ERRORS | {"forbid": forbid})
    assert (run.reasons, run.details["rows"]) == (["expectation_failed"], 3), run.summary
    assert (run.details["findings"], run.faults[0].onset) == ({"POST, /pay, 502": 1}, ONSET)


@pytest.mark.program
async def test_the_default_log_of_real_nginx(watch):
    with nginx(watch.folder / "nginx", ttl=1) as server:
        for path in ("/", "/gone"):
            httpx.get(server.origin_url + path, headers={"user-agent": 'a "b"'}, trust_env=False)
        eventually(lambda: "/gone" in (server.folder / "origin.log").read_text())
    settings = ERRORS | {"forbid": {"$.status": 404}, "time_field": "time_local"}
    run = await watch.run(file="nginx/origin.log", **settings)
    assert (run.reasons, run.details["rows"]) == (["expectation_failed"], 2), run.summary

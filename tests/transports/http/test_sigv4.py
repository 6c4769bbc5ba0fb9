"""Signatures, beside botocore's."""

from datetime import UTC, datetime
from unittest.mock import patch
from urllib.parse import quote, urlencode

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from hypothesis import given
from hypothesis import strategies as st

from tests.support.servers import Answer
from watcher.model.evidence import Request
from watcher.transports.http.auth.sigv4 import SigV4, signed

NOW = datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)
KEYS = {"access_key": "AKIDEXAMPLE", "secret_key": "very/secret+key", "region": "eu-west-1"}
_TEXT = st.text(alphabet="aZ0 +%/&=~*é:-", max_size=6)


def by_botocore(method, url, headers, body, service, token, now):
    request = AWSRequest(method, url, headers, body)
    keys = Credentials(KEYS["access_key"], KEYS["secret_key"], token)
    with patch("botocore.auth.get_current_datetime", return_value=now):
        (S3SigV4Auth if service == "s3" else SigV4Auth)(keys, service, KEYS["region"]).add_auth(
            request
        )
    return request.headers["authorization"]


@given(
    st.sampled_from(["s3", "execute-api"]),
    st.sampled_from(["a.test", "a.test:443", "a.test:9000"]),
    st.lists(_TEXT, max_size=3),
    st.lists(st.tuples(_TEXT.filter(bool), _TEXT), max_size=3),
    st.binary(max_size=5),
    st.sampled_from([None, "a/token="]),
)
def test_it_signs_as_botocore_does(service, host, parts, query, body, token):
    url = f"https://{host}/" + "/".join(quote(each, safe="") for each in parts)
    url += f"?{urlencode(query, quote_via=quote)}" if query else ""
    headers = {"content-type": "text/plain", "x-amz-meta-a": "two  spaces"}
    keys = SigV4(**KEYS, service=service, session_token=token)
    ours = signed(Request("PUT", url, tuple(headers.items()), body), keys, NOW)
    theirs = by_botocore("PUT", url, headers, body, service, token, NOW)
    assert dict(ours.headers)["authorization"] == theirs


@pytest.mark.parametrize("service", ["s3", "es"])
async def test_what_arrives_is_what_was_signed_and_no_secret_is_kept(project, server, service):
    other = server(lambda _: Answer(403, f"not {KEYS['secret_key']} or a-session-token"))
    site = server(
        lambda s: Answer(307, "", {"location": "/b?acl" if s.path != "/b" else other.url})
    )
    auth = {"sigv4": KEYS | {"service": service, "session_token": "a-session-token"}}
    targets = {"t": {"base_url": site.url, "auth": auth}}
    finished = await project.finish({"target": "t", "url": "/a b:c/é"}, targets=targets)

    assert (finished.run.reason, len(site.requests)) == ("auth_rejected", 2)
    for seen in site.requests:
        now = datetime.fromisoformat(seen.headers["x-amz-date"])
        theirs = by_botocore(
            "GET", site.url + seen.target, {}, b"", service, "a-session-token", now
        )
        assert seen.headers["authorization"] == theirs
        assert theirs.rpartition("=")[2].encode() not in finished.evidence()
    assert not {"authorization", "x-amz-security-token"} & other.requests[0].headers.keys()
    assert "not [removed] or [removed]" in finished.run.summary

"""A mistake in a server's script fails its test."""

import httpx
import pytest

from tests.support.servers import serving


@pytest.mark.parametrize(
    ("script", "error"),
    [(lambda _: True, AssertionError), (lambda seen: seen.query["x"], KeyError)],
)
def test_an_error_in_a_script_is_raised_and_not_printed(script, error, capfd):
    with pytest.raises(error), serving(script) as site, pytest.raises(httpx.TransportError):
        httpx.get(site.url, trust_env=False)
    assert capfd.readouterr().err == ""

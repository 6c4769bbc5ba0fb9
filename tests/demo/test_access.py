"""Bearer tokens and the endpoint that grants them."""

import pytest

GRANT = {"grant_type": "client_credentials"}
CLIENT = {"client_id": "practice", "client_secret": "practice-secret"}


@pytest.mark.parametrize("path", ["/api/articles", "/api/notes/1", "/api/other"])
@pytest.mark.parametrize("header", ["", "Bearer wrong", "Basic practice-token"])
async def test_the_api_needs_a_token(stranger, path, header):
    reply = await stranger.get(path, headers={"Authorization": header})
    assert reply.status_code == 401
    assert "bearer token" in reply.json()["error"]


@pytest.mark.parametrize(("short", "lifetime"), [(False, 3600), (True, 300)])
async def test_a_token_lasts_as_long_as_it_says(site, stranger, clock, short, lifetime):
    site.faults.switch("short-token", short)
    granted = (await stranger.post("/oauth/token", data=GRANT | CLIENT)).json()
    assert (granted["token_type"], granted["expires_in"]) == ("Bearer", lifetime)

    headers = {"Authorization": f"Bearer {granted['access_token']}"}
    clock.now = lifetime - 0.001
    assert (await stranger.get("/api/notes", headers=headers)).status_code == 200
    clock.now = lifetime
    assert (await stranger.get("/api/notes", headers=headers)).status_code == 401


@pytest.mark.parametrize(("secret", "status"), [("practice-secret", 200), ("wrong", 401)])
async def test_a_client_may_use_basic_authentication(stranger, secret, status):
    reply = await stranger.post("/oauth/token", data=GRANT, auth=("practice", secret))
    assert reply.status_code == status


@pytest.mark.parametrize(
    ("form", "header", "status", "error"),
    [
        (GRANT, "", 401, "invalid_client"),
        (GRANT, "Basic !", 401, "invalid_client"),
        (CLIENT, "", 400, "invalid_request"),
        (CLIENT | {"grant_type": "password"}, "", 400, "unsupported_grant_type"),
    ],
)
async def test_a_bad_grant_is_refused(stranger, form, header, status, error):
    reply = await stranger.post("/oauth/token", data=form, headers={"Authorization": header})
    assert (reply.status_code, reply.json()) == (status, {"error": error})

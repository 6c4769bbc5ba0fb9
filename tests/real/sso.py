"""Two people hand over an incident and hold two weekly reviews, behind a real oauth2-proxy.

The browser is a real Chromium. The identity provider is a small OpenID Connect server made here.
"""

import json
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlencode

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from playwright.sync_api import expect, sync_playwright

from tests.real.installing import from_conda_forge
from tests.support.chat import BROWSER
from tests.support.programs import eventually, listening, program
from tests.support.servers import Answer, free_port

SECRET = "a-long-secret-that-only-the-proxy-knows"
GROUPS = {"sre": ["sre", "staff"], "pay": ["staff", "payments"], "guest": []}
"""By the account that logs in, whose address is ACCOUNT@example.com."""
ACCESS = {
    "proxy": {"secret": SECRET},
    "groups": {"sre": "admin", "payments": {"role": "operator", "labels": {"team": "pay"}}},
}
WEEK = 7 * 86400


class IdentityProvider:
    """Its login page has a link for each account, and the code that it issues is that account."""

    def __init__(self):
        self._key = rsa.generate_private_key(public_exponent=65537, key_size=2048)

    def __call__(self, seen):
        issuer = f"http://{seen.headers['host']}"
        if seen.path == "/authorize":
            return Answer(200, self._login_page(seen.query), {"content-type": "text/html"})
        if seen.path == "/token":
            [account] = parse_qs(seen.body.decode())["code"]
            token = self._id_token(issuer, account)
            return Answer(200, {"access_token": "a", "token_type": "Bearer", "id_token": token})
        if seen.path == "/keys":
            public = json.loads(jwt.algorithms.RSAAlgorithm.to_jwk(self._key.public_key()))
            return Answer(200, {"keys": [public]})
        paths = {"authorization_endpoint": "authorize", "token_endpoint": "token"}
        endpoints = {name: f"{issuer}/{path}" for name, path in paths.items()}
        return Answer(200, {"issuer": issuer, "jwks_uri": f"{issuer}/keys", **endpoints})

    def _login_page(self, query):
        def link(account):
            back = urlencode({"code": account, "state": query["state"]})
            return f'<p><a href="{query["redirect_uri"]}?{back}">{account}</a>'

        return "".join(map(link, GROUPS))

    def _id_token(self, issuer, account):
        claims = {"iss": issuer, "aud": "watcher", "exp": time.time() + 3600}
        claims |= {"sub": f"urn:accounts:{account}", "groups": GROUPS[account]}
        claims |= {"email": f"{account}@example.com", "email_verified": True}
        return jwt.encode(claims, self._key, "RS256")


@contextmanager
def oauth2_proxy(folder, issuer, upstream_port):
    address = "127.0.0.1", free_port()
    url = "http://{}:{}".format(*address)
    command = [
        from_conda_forge("oauth2-proxy", "oauth2-proxy"),
        # These two are the flags that the manual gives.
        f"--upstream=http://127.0.0.1:{upstream_port}/",
        f"--basic-auth-password={SECRET}",
        *("--provider=oidc", f"--oidc-issuer-url={issuer}", "--email-domain=*"),
        *("--client-id=watcher", "--client-secret=unused", "--skip-provider-button"),
        *(f"--cookie-secret={'c' * 32}", "--cookie-secure=false"),
        *(f"--http-address={url}", f"--redirect-url={url}/oauth2/callback"),
    ]
    with listening(command, folder / "oauth2-proxy.log", address):
        yield url


def log_in(browser, url, account, **context):
    page = browser.new_context(base_url=url, **context).new_page()
    page.goto("/")
    page.get_by_role("link", name=account).click()
    return page


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def hand_over(sre, pay, incident_of):
    sre.goto(f"/incidents/{incident_of['checkout']}")
    sre.get_by_label("Note").fill("The pool is exhausted. Payments should look.")
    button(sre, "Acknowledge").click()
    expect(sre.locator(".briefing")).to_contain_text("You, sre@example.com")

    pay.goto(f"/incidents/{incident_of['home']}")
    expect(pay.locator(".briefing")).to_contain_text("your role is only for team=pay")
    expect(button(pay, "Acknowledge")).to_have_count(0)

    pay.goto(f"/incidents/{incident_of['checkout']}")
    expect(pay.locator(".briefing")).to_contain_text("sre@example.com")
    expect(pay.locator("#written")).to_contain_text("The pool is exhausted.")
    button(pay, "Take over").click()
    expect(pay.locator(".briefing")).to_contain_text("You, pay@example.com")
    pay.get_by_label("Reason").fill("restarting the pool")
    button(pay, "Silence").click()
    expect(pay.locator(".briefing")).to_contain_text("by pay@example.com: restarting the pool")


def item(page, words):
    return page.locator("#decisions li", has_text=words)


def first_meeting(sre, pay):
    pay.goto("/review")
    expect(item(pay, "The home page opens").get_by_text("Assign an action")).to_have_count(0)
    broken = item(pay, "Customers can pay").filter(has_text="was broken")
    broken.get_by_text("Assign an action").click()
    broken.get_by_label("What will be done").fill("Raise the pool's size")
    broken.get_by_label("Owner").fill("the payments team")
    broken.get_by_label("Due").fill("tomorrow")
    button(broken, "Save action").click()

    sre.goto("/review")
    broken = item(sre, "The home page opens").filter(has_text="was broken")
    broken.get_by_text("Accept the risk").click()
    broken.get_by_label("Why it is acceptable").fill("The page is being replaced")
    broken.get_by_label("Accept until").fill("4w")
    button(broken, "Accept").click()
    expect(item(sre, "was broken")).to_have_count(0)


def second_meeting(sre, pay):
    sre.goto("/review")
    actions = sre.locator("#actions li")
    expect(actions).to_contain_text(["overdue Raise the pool's size", "accepted The page is being"])
    expect(item(sre, "was broken")).to_have_count(0)

    pay.goto("/review?label=team=pay")
    expect(pay.locator("#actions li")).to_have_count(1)
    button(pay, "Mark done").click()
    expect(pay.locator("#actions li")).to_contain_text("Marked done by pay@example.com")


@pytest.mark.timeout(600)
def test_a_handover_and_two_weekly_reviews(project, tmp_path, server):
    site, provider, port = server(Answer(500)), server(IdentityProvider()), free_port()
    probes = [
        {"name": name, "kind": "http", "every": "2s", "url": site.url, "labels": {"team": team}}
        for name, team in (("checkout", "pay"), ("home", "web"))
    ]
    promises = [
        {"name": "paying", "probes": "checkout", "text": "Customers can pay."},
        {"name": "home", "probes": "home", "text": "The home page opens."},
    ]
    project.write({"probes": probes, "promises": promises, "access": ACCESS})
    project.env["WATCHER_TOKEN"] = "the-token-of-this-test"

    with oauth2_proxy(tmp_path, provider.url, port) as url, sync_playwright() as playwright:
        path = program("chromium", "chromium")
        browser = playwright.chromium.launch(executable_path=path, **BROWSER)
        with project.serve(port=port) as served:
            eventually(lambda: len(served.http.get("/api/v1/incidents").json()) == 2)
            incident_of = {i["probe"]: i["id"] for i in served.http.get("/api/v1/incidents").json()}
            sre = log_in(browser, url, "sre")
            pay = log_in(browser, url, "pay", viewport={"width": 390, "height": 750})
            forged = {"x-forwarded-email": "sre@example.com", "x-forwarded-groups": "sre"}
            guest = log_in(browser, url, "guest", extra_http_headers=forged)
            expect(guest.locator("body")).to_contain_text("guest@example.com, but none of your")
            assert httpx.get(served.url, headers=forged, trust_env=False).status_code == 401

            hand_over(sre, pay, incident_of)
            first_meeting(sre, pay)

        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        project.env |= {"LD_PRELOAD": str(library), "FAKETIME": f"+{WEEK + 3600}"}
        project.env |= {"FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_FORCE_MONOTONIC_FIX": "0"}
        asked = len(site.requests)
        with project.serve(port=port) as served:
            eventually(lambda: len(site.requests) >= asked + 6)
            second_meeting(sre, pay)
            audit = served.http.get("/api/v1/audit").json()[::-1]

            sre.goto("/")
            sre.context.clear_cookies()
            expect(sre.locator("#logged-out")).to_be_visible(timeout=30_000)
        browser.close()

    assert all(entry["verified"] for entry in audit)
    assert [(entry["by"].partition("@")[0], entry["kind"]) for entry in audit] == [
        ("sre", "noted"),
        ("sre", "acknowledged"),
        ("pay", "acknowledged"),
        ("pay", "silence"),
        ("pay", "action_record"),
        ("sre", "accepted_risk_record"),
        ("pay", "action_done"),
    ]

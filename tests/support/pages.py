"""Scripted sites for a browser."""

from tests.support.servers import Answer


def html(body, status=200, **headers):
    page = f"<!doctype html><body>{body}"
    return Answer(status, page, {"content-type": "text/html; charset=utf-8"} | headers)


def asked(server):
    """Chromium asks for an icon when it likes."""
    return [seen for seen in server.requests if seen.path != "/favicon.ico"]


def lines(server):
    return [f"{seen.method} {seen.target}" for seen in asked(server)]


def site(pages):
    def answer(seen):
        found = pages.get(seen.path, Answer(404))
        return found(seen) if callable(found) else found

    return answer

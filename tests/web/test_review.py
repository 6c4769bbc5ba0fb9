"""The review as a daemon serves it."""

import time

from tests.support import history as h
from tests.support.programs import eventually

WEEK = {"since": "2025-09-08T09:00Z", "until": "2025-09-15T09:00Z"}


def test_a_daemon_serves_the_review_and_writes_it_on_its_schedule(project):
    probe = {"name": "p", "kind": "http", "url": "http://127.0.0.1:9", "paused": True}
    project.write({"probes": [probe], "review": {"cron": "*/2 * * * * *"}})
    with h.writing(project) as connection:
        h.recorded(connection, "<b>Lost paragraphs</b>", h.START - 91 * h.DAY, h.START + h.DAY)
    with project.serve() as served:
        found = served.http.get("/review", params=WEEK | {"format": "json"}).json()
        [printed] = project.json("review", "--since", WEEK["since"], "--until", WEEK["until"])
        assert found | {"built_at": 0} == printed | {"built_at": 0}
        assert served.http.get("/review?format=pdf").status_code == 400
        assert "since:" in served.http.get("/review?since=x&format=md").json()["error"]

        eventually(lambda: list(project.folder.glob("reviews/review-*.html")))
        assert served.metric("watcher_review_deadline_timestamp_seconds") > time.time()

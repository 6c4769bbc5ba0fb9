"""The faults of the demo and the drill, each with the probe and the reason that should catch it."""

from dataclasses import dataclass

from watcher.demo.faults import FAULTS

TTL = 3.0
"""Seconds that the cache keeps a reply: more than the cycles allow, and less than they watch."""
DRIFTED = "drifted"
DEPLOY, DEPLOY_MARK = "bad-deploy", "deploy v42"
WEBHOOK_PROBES = ("bookings", "cancellations")
"""These pass only if a daemon is running, and the site has the URL of its inbox."""


@dataclass(frozen=True)
class Case:
    """A fault of the site, and how the watcher should report it."""

    fault: str
    title: str
    probe: str
    reason: str
    words: str
    """Part of the failure's message, which tells this fault from another with the same reason."""
    runs_to_learn: int | None = None
    """For a drift that has no chart, the runs after which the probe knows what is usual."""

    @property
    def effect(self) -> str:
        return FAULTS[self.fault]


CASES = (
    Case("stale-read", "A stale read after delete", "articles", "stale_read", "after delete"),
    Case(
        "stale-list", "A cached list that hides a new object", "article-list", "stale_read", "list"
    ),
    Case("stale-replica", "One stale replica in eight", "events", "stale_read", "replica still"),
    Case("stale-region", "One stale region of three", "regions", "stale_read", "from asia"),
    Case("delete-ignored", "A delete that does nothing", "events", "write_lost", "delete was"),
    Case("update-dropped", "A lost write", "events", "write_lost", "update was"),
    Case(
        "deleted-returns", "A deleted object that comes back", "members", "resurrected", "is back"
    ),
    Case("old-data-lost", "Old data that is lost", "loans", "data_lost", "is gone"),
    Case(
        "revoked-key-works", "A revoked key that works", "revoked-key", "access_not_revoked", "had"
    ),
    Case("create-doubled", "One create that makes two objects", "reviews", "duplicated", "made 2"),
    Case(
        "idempotency-race", "A retry that makes a second order", "orders", "duplicated", "at once"
    ),
    Case("webhook-lost", "A webhook that is never sent", "bookings", "not_delivered", "no webhook"),
    Case(
        "webhook-doubled",
        "A webhook that is sent twice",
        "cancellations",
        "duplicated",
        "2 webhooks",
    ),
    Case(
        "deleted-document-used",
        "An answer from a deleted document",
        "documents",
        "stale_read",
        "deleted document",
    ),
    Case(
        "document-leaked",
        "A document shown to an outsider",
        "documents",
        "expectation_failed",
        "outsider",
    ),
    Case(
        "agent-writes-nothing", "An agent that only says it is done", "tasks", "write_lost", "Done"
    ),
    Case("short-token", "A token that lasts 300 s", "token-lifetime", "expectation_failed", "300"),
    Case("session-cap", "429 from a session cap", "sessions", "rate_limited", "429"),
    Case("pool-exhausted", "A connection pool that runs out", "search", "server_error", "503"),
    Case("damaged-paragraphs", "Damaged paragraphs", "translation", "invalid_output", "paragraph"),
    Case("hidden-tool", "A hidden tool", "tool-list", "tool_missing", "delete_article"),
    Case(
        "unknown-tool-calls",
        "Calls to unknown tools",
        "tool-calls",
        "unknown_tool_called",
        "_article",
    ),
    Case(
        "default-published",
        "A create that defaults to published",
        "new-drafts",
        "expectation_failed",
        "published",
    ),
    Case("bare-delete", "A bare delete reply", "delete-replies", "expectation_failed", "$.deleted"),
    Case("empty-translation", "An empty translation", "translation", "invalid_output", "no text"),
    Case("missed-job", "A missed job", "backup", "missed_run", "signal"),
    Case("wrong-figure", "A report with a wrong figure", "report", "expectation_failed", "$.total"),
    Case("image-refused", "An image refused", "image", "refused", "safety"),
    Case("video-as-words", "A video answered with words", "video", "media_missing", "video"),
    Case("chat-login-wall", "A login wall", "chat", "needs_human", "login"),
    Case(
        "blind-checker", "A checker that cannot fail", "glossary", "control_failed", "glossary.py"
    ),
    Case(
        "bad-deploy", "A marked deploy that breaks a reply", "hours", "expectation_failed", "opens"
    ),
    Case("slow-catalogue", "A slowdown", "catalogue", DRIFTED, "duration"),
    Case("longer-lag", "A window that grows within allow", "shelves", DRIFTED, "window of read"),
    Case("model-swapped", "A swapped model", "assistant", DRIFTED, "practice-2-mini", 10),
    Case("model-quantised", "A model changed under its name", "same-model", DRIFTED, "changed", 30),
)

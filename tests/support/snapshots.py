"""Snapshots made up for reports."""

from watcher.monitoring.muting import Muting
from watcher.monitoring.state import Histogram
from watcher.reports.snapshot import Snapshot


def made_snapshot(config, now, states=None, silences=(), **fields):
    """Of a daemon in which nothing is wrong but what is given."""
    states = states or {}
    usual = {
        "muting": Muting(config.probes, states, silences, config.shared.maintenance, now),
        "lateness": Histogram(),
        **dict.fromkeys(["reload_ok", "store_ok"], True),
        **dict.fromkeys(["review_deadline", "deadman_trouble"]),
        **dict.fromkeys(["started_at", "reloaded_at", "scraped_at"], now),
        **dict.fromkeys(["stalled_seconds", "in_flight", "notification_failures"], 0),
        **dict.fromkeys(["notifications_pending", "notifications_refused"], 0),
        **dict.fromkeys(["incidents", "failing_recipients"], ()),
        **{name: {} for name in ("leftovers", "detection", "pings_refused", "proofs")},
    }
    return Snapshot(now=now, config=config, states=states, **usual | fields)

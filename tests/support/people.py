"""The people who act in tests."""

from watcher.monitoring.people import Actor

ON_CALL = Actor("on-call")

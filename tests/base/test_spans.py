"""One rounding for a time that is known within bounds."""

from watcher.base.spans import spoken_span
from watcher.model.reasons import Layer
from watcher.monitoring.incidents import Incident
from watcher.monitoring.messages import unseen_for
from watcher.reports.formatting import span, unseen


def test_bounds_are_rounded_outwards_and_keep_their_units():
    assert spoken_span(2.76, 3.04) == "2.7 to 3.1 s"
    assert spoken_span(100, 125) == "100 s to 2 min 5 s"
    assert spoken_span(2.76, None) == "at least 2.7 s"


def test_a_message_a_command_and_a_page_give_one_time_unseen():
    times = {"last_good_at": 0.0, "first_bad_at": 0.28, "detected_at": 3.04}
    incident = Incident(layer=Layer.JOB, first_summary="", **times)
    assert unseen_for(incident) == span(unseen(incident)) == "2.7 to 3.1 s"

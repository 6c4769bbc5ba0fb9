"""Self-test and replay: stored evidence judged again, with defects or under a new config."""

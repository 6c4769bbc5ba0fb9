"""Arguments, printing and exit codes. Commands import what they need only when they run."""

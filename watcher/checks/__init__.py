"""Judging one reply: `expect`, captures and `classify`."""

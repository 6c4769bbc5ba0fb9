"""Judging stored evidence again: with defects planted, or under a new config."""

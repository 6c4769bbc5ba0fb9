"""Telling from words alone that a model declines, or that a limit is reached."""

"""Revisits: later reads of deleted and kept objects, which find what came back or was lost."""

"""The practice chat page."""

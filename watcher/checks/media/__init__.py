"""Checks of images and videos."""

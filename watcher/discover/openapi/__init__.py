"""Cycles from an OpenAPI document."""

"""Proposing probes from what describes a system: a spec, a list of tools, a crontab or timers."""

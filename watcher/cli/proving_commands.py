"""The arguments of the commands on self-tests and replay."""

import typer

app = typer.Typer()

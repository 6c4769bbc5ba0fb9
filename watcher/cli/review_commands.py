"""The arguments of the commands of the review."""

import typer

app = typer.Typer()

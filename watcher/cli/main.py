"""The `watcher` command: the table of its subcommands, each imported only when it is asked for."""

import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from watcher.cli.options import UsageError

# The command NAME is the function NAME in `watcher/cli/NAME.py`, with `_` for `-`. It may return
# an exit status. One that has subcommands is a Typer of that name.
COMMANDS = {
    "demo": "Start a practice site and a watcher on it, and see faults caught.",
    "init": "Write a starter config, examples, alert rules and dashboards. Overwrites nothing.",
    "discover": "Propose probes from an OpenAPI spec, an MCP server, a crontab or timers.",
    "validate": "Check the config and show each probe's next slots. Sends nothing.",
    "schema": "Print the JSON Schema of the config, for editors.",
    "run": "Run probes now, by default all that are not paused. Moves no schedule or metric.",
    "trigger": "Ask the running daemon for a run now, which counts like a scheduled one.",
    "runs": "List stored runs, newest first.",
    "show": "Print one run as a timeline of its requests.",
    "recheck": "Read a run's conversation or video job again. Sends no prompt.",
    "login": "Open a browser for you to log in, and save the session for a chat_page probe.",
    "accept": "Take a drift's new level as usual, or approve the tools that a probe last saw.",
    "cleanup": "Try again to delete what cycles have left behind.",
    "coverage": "Say for each promise whether a fault would be noticed, and how fast.",
    "test-alert": "Send a marked test to each destination of `notify`, and report its answer.",
    "serve": "Run probes on their schedules, and serve the pages and /metrics.",
    "worker": "Run probes from the shared queue of a fleet.",
    "migrate": "Copy the whole history of a SQLite file to PostgreSQL. The file stays.",
    "selftest": "Prove that the checks can fail, on broken copies of a pass. It sends nothing.",
    "replay": "Judge stored evidence again under today's config. It sends and changes nothing.",
    "drift": "Find the drifts in stored runs, or in a CSV file. It sends and changes nothing.",
    "review": "Write the operations review: what needs a decision, and the figures behind it.",
    "assign": "Record an action or an accepted risk for the review, or list or change them.",
    "incidents": "List incidents, with how long each lived unseen.",
    "ack": "Acknowledge an incident, or take it over. This stops its reminders.",
    "resolve": "Resolve an incident by hand. A fault that goes on opens a new one.",
    "note": "Add a note to an incident.",
    "record": "Enter a fault that a person found. It pages no one.",
    "correct": "Correct or withdraw a recorded fault, or remove a mistyped ticket.",
    "mark": "Record a deploy or another change, to be shown beside what began near it.",
    "silence": "Mute a probe's notifications and alerts for a time. Probing goes on.",
}


class _LazyGroup(TyperGroup):
    """A group that lists its commands from the table, since importing one takes a second."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, summary in COMMANDS.items():
            self.add_command(TyperCommand(name, help=summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        assert name  # an unknown one was a usage error
        module = name.replace("-", "_")
        function = getattr(import_module(f"watcher.cli.{module}"), module)
        if isinstance(function, typer.Typer):
            function.info.help = COMMANDS[name]
            return name, typer.main.get_command(function), rest
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(name, help=COMMANDS[name])(function)
        return name, typer.main.get_command(single), rest


app = typer.Typer(
    cls=_LazyGroup,
    result_callback=lambda status, **_: sys.exit(status),
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, and so secrets
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"watcher {version('latency-watcher')}")
        raise typer.Exit


@app.callback()
def _watcher(
    _: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Finds silent regressions, and says how long they lived unseen.

    Exit status: 0 good, 1 something checked is bad, 2 bad config or usage.
    """


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="watcher")
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)

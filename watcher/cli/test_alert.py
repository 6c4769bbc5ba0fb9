"""`watcher test-alert`: sends a clearly marked test through each destination of `notify`."""

# ruff: noqa: PT028 (it is a command, and no test)

import time

from watcher.cli.inputs import load_config, open_database
from watcher.cli.options import CONFIG, DB, AsOption, ConfigOption, DbOption, JsonOption, UsageError
from watcher.cli.output import emit, remark, say, styled
from watcher.cli.people import actor_named
from watcher.monitoring.people import Actor
from watcher.store import outbox
from watcher.transports.notifications.trial import NOT_TESTED, Trial, send_test_alerts


def test_alert(
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> int:
    config, by = load_config(path), actor_named(name)
    trials = send_test_alerts(config.shared.notify, config.redactor.text)
    for trial in trials:
        if as_json:
            emit(trial.record())
        elif trial.receipt.delivered:
            say(styled("DELIVERED", "green"), f" {trial.name}: {trial.receipt.said}")
        else:
            say(styled("FAILED   ", "bold red"), f" {trial.name}: {trial.receipt.said}")
    if trials:
        _record(db, trials, by)
    else:
        remark("No test alert was sent, because the config has no `notify`.")
    remark(NOT_TESTED)
    return 0 if trials and all(trial.receipt.delivered for trial in trials) else 1


def _record(db: str, trials: list[Trial], by: Actor) -> None:
    """Coverage counts on a recipient again after a success, and no longer does after a failure."""
    outcomes = {trial.recipient.key: trial.receipt.delivered for trial in trials}
    try:
        with open_database(db, quiet=True) as database:
            if database.exists:
                with database.writing() as connection:
                    outbox.note_test(connection, outcomes, by, time.time())
    except UsageError as error:
        remark(f"The results were not saved, so coverage does not know of them: {error}")

"""`watcher cleanup`: deletes what cycles have left behind, or forgets it."""

import asyncio
import time
from pathlib import Path
from typing import Annotated

import typer
import uvloop

from watcher.base.defaults import AT_ONCE
from watcher.base.text import counted
from watcher.base.time import clock_time, timestamp
from watcher.cli.inputs import load_config, open_database
from watcher.cli.options import (
    CONFIG,
    DB,
    AsOption,
    ConfigOption,
    DbOption,
    JsonOption,
    UsageError,
)
from watcher.cli.output import emit, remark, say, styled
from watcher.cli.people import actor_named
from watcher.config.loaded import Config
from watcher.kinds.stores import StoreUnavailable
from watcher.model.debt import LEASE_SECONDS, Debt
from watcher.monitoring.people import Actor
from watcher.runner import Runner
from watcher.store import debts, events
from watcher.store.database import Database


def cleanup(
    forget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MARKER",
            help="Drop a leftover from the list, or with `possible` all of those; sends nothing.",
        ),
    ] = None,
    name: AsOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> int:
    return _forget(db, forget, actor_named(name), as_json) if forget else _sweep(path, db, as_json)


def _sweep(path: Path, db: str, as_json: bool) -> int:
    # A leftover holds its own steps, so a config with only its target is enough.
    config = load_config(path, needs_probes=False)
    with open_database(db) as database:
        try:
            swept = uvloop.run(_sweep_all(config, database))
        except StoreUnavailable as error:
            raise UsageError(str(error)) from None
        with database.reading() as connection:
            leased, kept = debts.leased(connection), debts.kept(connection)
    for debt in swept:
        if as_json:
            emit(_record(debt))
        elif debt.settled:
            say(styled("gone ", "green"), f"{debt.marker} ({debt.probe})")
        else:
            word = styled("POSSIBLE ", "yellow") if debt.possible else styled("LEFT ", "bold red")
            say(word, f"{debt.marker} ({debt.probe}): {debt.note}")
            say(f"     sent to {debt.address} at {clock_time(debt.created_at)}")
    for debt in kept:
        _list_kept(debt, as_json)
    left = sum(not debt.settled for debt in swept)
    if left:
        remark("Once you have removed one by hand, `watcher cleanup --forget MARKER` drops it.")
    elif not swept and not leased and not as_json:
        say("There are no leftovers.")
    if leased:
        remark(
            f"Runs under way hold {counted(leased, 'object')}. If their process has died, "
            f"run this again in {LEASE_SECONDS:g} s."
        )
    return int(left > 0)


def _list_kept(debt: Debt, as_json: bool) -> None:
    if as_json:
        emit(_record(debt))
    elif debt.revisit:
        next_check = f"It is read again after {clock_time(debt.revisit.due_at)}"
        say(
            styled("kept ", "blue"),
            f"{debt.marker} ({debt.probe}): `revisit.kept` keeps it. {next_check}",
        )


async def _sweep_all(config: Config, database: Database) -> list[Debt]:
    turns = asyncio.Semaphore(AT_ONCE)

    async def in_turn(debt: Debt) -> Debt | None:
        async with turns:
            return await runner.sweep(config, debt)

    async with Runner.on(database) as runner:
        kept = await runner.store.read(debts.kept)
        unwanted = [debt for debt in kept if not config.keeps_objects(debt.probe)]
        found = [*await runner.debts.leftovers(), *unwanted]
        swept = await asyncio.gather(*map(in_turn, found))
        still = {debt.marker: debt for debt in await runner.debts.leftovers()}
    # One that another process is sweeping at this moment is still a leftover.
    pairs = zip(found, swept, strict=True)
    return [debt for before, after in pairs if (debt := after or still.get(before.marker))]


def _record(debt: Debt) -> dict[str, object]:
    return {
        "marker": debt.marker,
        "probe": debt.probe,
        "created_at": timestamp(debt.created_at),
        "address": debt.address,
        "settled": debt.settled,
        "possible": debt.possible,
        "kept": debt.kept,
        "note": debt.note,
    }


def _forget(db: str, markers: list[str], by: Actor, as_json: bool) -> int:
    with open_database(db) as database, database.writing() as connection:
        if "possible" in markers:
            possible = [debt.marker for debt in debts.leftovers(connection) if debt.possible]
            markers = [*dict.fromkeys(each for each in (*markers, *possible) if each != "possible")]
        for marker in markers:
            if not debts.forget(connection, marker):
                advice = "`watcher cleanup` lists them"
                raise UsageError(f"{marker!r} is not a leftover, or is in use; {advice}")
            text = f"Took the test object {marker} off the list of leftovers."
            events.add_action(connection, by, time.time(), "forget", text)
    for marker in markers:
        if as_json:
            emit({"marker": marker, "forgotten": True})
        else:
            say(f"Forgot {marker}. Nothing was sent.")
    return 0

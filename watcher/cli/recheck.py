"""`watcher recheck`: reads again what a run left on its target, and sends no prompt."""

from functools import partial

import uvloop

from watcher.cli.inputs import RunArgument, find_run, load_config, open_database
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, UsageError
from watcher.cli.output import emit, say_verdict
from watcher.kinds.kind import NothingToRecheck
from watcher.model.reasons import Outcome
from watcher.model.run import Run, Trigger
from watcher.runner import Runner
from watcher.service.serve import on_stop_signal
from watcher.store import runs


def recheck(
    run_id: RunArgument, path: ConfigOption = CONFIG, db: DbOption = DB, as_json: JsonOption = False
) -> int:
    async def read_again() -> Run:
        async with Runner.on(database) as runner:
            on_stop_signal(runner.interrupt)
            probe = config.probes[earlier.probe]
            finished = await runner.run(config, probe, Trigger.MANUAL, recheck=earlier)
            await runner.store.write(partial(runs.add_uncounted, result=finished))
            return finished.run

    config = load_config(path)
    with open_database(db) as database:
        with database.reading() as connection:
            earlier = find_run(connection, run_id)
        try:
            if earlier.probe not in config.probes:
                raise NothingToRecheck(f"its probe, {earlier.probe}, is not in the config")
            run = uvloop.run(read_again())
        except NothingToRecheck as error:
            raise UsageError(f"run {earlier.id} cannot be rechecked: {error}") from None
    if as_json:
        emit(run.record())
    else:
        say_verdict(run)
    return int(run.outcome is Outcome.FAIL)

"""`watcher selftest`: shows that each probe's checks can fail, and stores the proof."""

import time
from collections import Counter

from watcher.base.text import clip
from watcher.checks.bounds import FORKER
from watcher.cli.inputs import ProbesArgument, choose, load_config, only_of, open_database, team_in
from watcher.cli.options import CONFIG, DB, ConfigOption, DbOption, JsonOption, LabelOption
from watcher.cli.output import Cell, emit, say, styled, table
from watcher.selftest.selftest import SelfTest, SelfTestResult, positive_controls
from watcher.selftest.selftest import selftest as selftest_probe
from watcher.store import selftests
from watcher.transports.fork_server import in_a_fork

_STYLES = {
    SelfTestResult.PROVEN: "green",
    SelfTestResult.FAILED: "bold red",
    SelfTestResult.NOT_PROVEN: "yellow",
}


def selftest(
    patterns: ProbesArgument = None,
    labels: LabelOption = None,
    path: ConfigOption = CONFIG,
    db: DbOption = DB,
    as_json: JsonOption = False,
) -> int:
    config = load_config(path)
    FORKER.set(in_a_fork)
    names = only_of(team_in(config, labels), choose(config.probes, patterns or ["*"]))
    results: Counter[SelfTestResult] = Counter()
    with open_database(db, create=True) as database:
        for name in names:
            with database.reading() as connection:
                candidates = positive_controls(connection, name)
            test = selftest_probe(config, config.probes[name], candidates, time.time())
            if test.proof:
                with database.writing() as connection:
                    selftests.put(connection, test.proof)
            results[test.result] += 1
            if as_json:
                emit(test.record())
            else:
                _say_test(test)
    if not as_json and len(names) != 1:
        say(", ".join(f"{results[each]} {_word(each)}" for each in SelfTestResult))
    return int(results[SelfTestResult.PROVEN] < len(names))


def _word(result: SelfTestResult) -> str:
    return result.replace("_", " ")


def _say_test(test: SelfTest) -> None:
    source = styled(f"  on run {test.run}", "dim") if test.run else ""
    summary = (test.reason or "") if test.problems else test.summary
    result = styled(_word(test.result).upper(), _STYLES[test.result])
    say(result, " ", test.probe, summary and f"  {summary}", source)
    nothing = styled("nothing", "yellow")
    rows: list[list[Cell]] = [
        [clip(each.defect, 70), ", ".join(each.caught_by) if each.caught else nothing]
        for each in test.trials
    ]
    rows += [
        [each.name, clip(each.seen, 100) if each.ok else styled("came out wrong", "bold red")]
        for each in test.controls
    ]
    if rows:
        table(["defect", "caught by"], rows, indent="  ")
    for gap in test.gaps:
        say("  ", styled("gap: ", "yellow"), gap)
    for problem in test.problems:
        say("  ", styled("problem: ", "bold red"), problem)
    if test.problems and test.lacking:
        say("  ", test.lacking)
    say()

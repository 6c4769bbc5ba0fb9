"""Weeks of faults, acknowledgements, silences, parents, refusals and restarts, from a seed.

What is expected follows from the script of faults alone, and not from the watcher's own state.
WATCHER_HISTORIES runs more of them.
"""

import os
import random
import re
from collections import Counter, defaultdict

import pytest

from tests.support.paging import CHAT, PAGER, assert_states_follow_from_events
from tests.support.people import ON_CALL
from watcher.store import incidents, outbox

STEP, WEEKS = 600, 2
RUNS = WEEKS * 7 * 86400 // STEP
REASONS = {"s": "stale_read", "l": "too_slow", "5": "server_error", "t": "timeout"}
PROBES = {
    "gateway": {"severity": "warning"},
    "api": {"depends_on": "gateway"},
    "site": {},
    "patient": {"alert_after": {"failures": 3, "of": 50}},
}
HEARS = {CHAT: set(PROBES), PAGER: set(PROBES) - {"gateway"}}
QUIET = 320
"""Good runs after which nothing may be open."""
FEWEST_OUTAGES = 12
"""Silences and acknowledgements excuse some, and enough must be left to check."""
MOST_FOR_A_PHASE = 4
"""Messages: it opens, resolves, returns and resolves."""


def script(dice):
    """A probe's runs, its number of phases with a fault, and where each outage begins."""
    letters, phases, outages = "", 0, {}
    while len(letters) < RUNS:
        letters += "." * dice.randint(20, 250)
        for _ in range(dice.randint(1, 2)):
            letter, phases = dice.choice("sl5t"), phases + 1
            if dice.random() < 0.5:
                share = dice.choice([0.06, 0.06, 0.1, 0.3])
                runs = (letter if dice.random() < share else "." for _ in range(300))
                letters += "".join(runs)
            else:
                # It is news unless the same fault was an outage a moment ago.
                if letter * 4 not in letters[-40:] and len(letters) < RUNS - 10:
                    outages[len(letters.rstrip(letter))] = letter
                letters += letter * dice.randint(12, 60)
    return letters[:RUNS] + "." * QUIET, phases, outages


class Reader:
    """What someone believes from the messages alone."""

    def __init__(self):
        self.open, self.counts = defaultdict(set), Counter()
        self.paged_at = defaultdict(lambda: -1)

    def read(self, message, step):
        for name in PROBES:
            self.counts[name] += bool(re.search(rf"^[A-Z ]+ {name}: ", message.body, re.M))
        for state, name, what in re.findall(r"^([A-Z ]+) (\w+): (.*)$", message.body, re.M):
            reasons = set(re.findall(r"\w+", what)) & set(REASONS.values())
            if state in ("CRITICAL", "WARNING"):
                self.open[name] |= reasons
                self.paged_at[name] = step
            else:
                self.open[name] -= reasons


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("WATCHER_HISTORIES", "1"))))
async def test_every_fault_is_told_in_time_in_few_messages_and_closed_once(world, seed):
    dice, chat = random.Random(seed), Reader()
    probes = [{"name": name, "every": STEP} | each for name, each in PROBES.items()]
    world.configure(*probes, notify=[CHAT, {"url": PAGER, "severity": "critical"}])
    scripts = {}
    while sum(len(outages) for *_, outages in scripts.values()) < FEWEST_OUTAGES:
        scripts = {name: script(dice) for name in PROBES}
    silent_until, down_until = defaultdict(int), defaultdict(int)
    acknowledged, excused, checked = defaultdict(lambda: -1), defaultdict(lambda: -1), Counter()
    pages = defaultdict(lambda: -1)

    for step in range(RUNS + QUIET):
        world.now, told = (world.now // STEP + 1) * STEP, len(world.sent)
        if step < RUNS and dice.random() < 0.005:
            name, steps = dice.choice(list(PROBES)), dice.randint(1, 30)
            world.silence(name, steps * STEP - 1)
            silent_until[name] = max(silent_until[name], step + steps)
        if step < RUNS and dice.random() < 0.005:
            down_until[dice.choice([CHAT, PAGER])] = step + dice.randint(1, 20)
        if dice.random() < 0.02:
            world.restart()
        world.down = {url for url, until in down_until.items() if step < until}
        for name, (letters, _, _) in scripts.items():
            world.run(letters[step], name)
        world.now += 61  # the wait for a parent
        await world.tell()
        for url, message in world.sent[told:]:
            if url == CHAT:
                chat.read(message, step)
            elif not message.good_news:
                pages[message.title.split()[1].rstrip(":")] = step
        at_the_pager = " ".join(world.pager_alerts().values())

        for name, (letters, _, outages) in scripts.items():
            parent = scripts["gateway"][0][max(0, step - 1) : step + 1] if name == "api" else "."
            for url in (each for each in HEARS if name in HEARS[each]):
                behind_a_parent = url == CHAT and set(parent) != {"."}
                if step < silent_until[name] or url in world.down or behind_a_parent:
                    excused[name, url] = step
                    continue
                letter, needed = letters[step], 3 if name == "patient" else 1
                if letter != "." and letters[step - needed + 1 : step + 1] == letter * needed:
                    checked["faults"] += 1
                    if url == CHAT:
                        assert REASONS[letter] in chat.open[name], (name, step)
                    else:
                        assert f" {name}: {REASONS[letter]}" in at_the_pager, (name, step)
                began = step - 9
                if began in outages and max(acknowledged[name], excused[name, url]) < began:
                    checked["outages"] += 1
                    last = chat.paged_at[name] if url == CHAT else pages[name]
                    assert last >= began, (name, step)
        if dice.random() < 0.1 and (going_on := incidents.found_open(world.c)):
            incident = dice.choice(going_on)
            incidents.acknowledge(world.c, incident.id, ON_CALL, world.now)
            acknowledged[incident.probe] = step

    assert checked["faults"] > 100
    assert checked["outages"] > 3
    for name, (_, phases, _) in scripts.items():
        assert 0 < chat.counts[name] <= MOST_FOR_A_PHASE * phases, name
    assert (world.pager_alerts(), any(chat.open.values())) == ({}, False)
    assert outbox.read(world.c).topics == []
    assert_states_follow_from_events(world.c)

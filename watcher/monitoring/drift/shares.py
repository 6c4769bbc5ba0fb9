"""The rule by which a share of runs, such as those that needed a repair, has drifted.

It adds up the evidence that such runs have become five times as likely. They come in bursts, so
the chance of one is learnt apart for after another and for after none.
"""

import math
from dataclasses import replace
from typing import NamedTuple

from watcher.model.drift import Drift, Measure, Unit

_ODDS = 5
_LEAST_CHANCE, _LEAST_CHANGED = 0.01, 0.15
_SURE = 12.0
_FEWEST_RUNS, _FEWEST_BAD = 20, 8
_MEMORY = 4000
_DAY = 86400

_Counts = tuple[float, float, float, float]
"""Runs after a good one: the good and the bad. Then the same after a bad one."""
_NONE: _Counts = (0, 0, 0, 0)


class Share(NamedTuple):
    """It is stored as a list, so a new field goes last, with a default."""

    usual: _Counts = _NONE
    at: float = 0.0
    good: int = 1
    """Good runs in a row."""
    lately: _Counts = _NONE
    """Since the evidence was last nothing."""
    evidence: float = 0.0
    onset: tuple[float, float] = (0.0, 0.0)
    doubt: float = 0.0
    """The evidence that is needed, if more than usual: this share has risen and fallen before."""
    drift: Drift | None = None


def advance(share: Share, measure: Measure, now: float, min_ratio: float) -> Share:
    usual, at, good, lately, evidence, onset, doubt, drift = share
    bad, place = bool(measure.value), 0 if good else 2
    lately = _added(lately, place + bad)
    good, onset = 0 if bad else good + 1, onset if evidence else (at, now)
    if (bad or evidence) and sum(usual) >= _FEWEST_RUNS:
        evidence = min(max(_SURE, doubt), max(0.0, evidence + _weight(usual, place, bad=bad)))
    present = (lately[1] + lately[3]) / sum(lately)
    if drift and good >= _FEWEST_BAD and (1 - float(drift.now)) ** good < 1e-6:
        evidence = 0.0
    if not evidence:
        if drift:
            doubt = min(8 * _SURE, 1.5 * max(_SURE, doubt))
        # What has come and gone within a day may do so every day.
        usual = _learnt(usual, lately) if not drift or now - drift.began_at < _DAY else usual
        return Share(usual, now, good, doubt=round(doubt * (1 - 1 / _MEMORY), 3))
    if not drift and bad and evidence >= max(_SURE, doubt):
        before = (usual[1] + usual[3]) / sum(usual)
        if lately[1] + lately[3] >= _FEWEST_BAD and present >= min_ratio * before:
            drift = Drift(
                series=measure.series,
                unit=Unit.SHARE,
                usual=round(before, 3),
                now=round(present, 2),
                last_usual_at=onset[0],
                began_at=onset[1],
                detected_at=now,
            )
    elif drift and sum(lately) % 25 == 0:
        drift = replace(drift, now=max(0.01, round(present, 2)))
    return Share(usual, now, good, lately, round(evidence, 3), onset, doubt, drift)


def _added(counts: _Counts, place: int) -> _Counts:
    a, b, c, d = counts
    return a + (place == 0), b + (place == 1), c + (place == 2), d + (place == 3)


def _weight(usual: _Counts, place: int, *, bad: bool) -> float:
    """How much likelier this run is after a change than without one, as a logarithm."""
    chance = max(_LEAST_CHANCE, (usual[place + 1] + 1) / (usual[place] + usual[place + 1] + 2))
    changed = max(_LEAST_CHANGED, _ODDS * chance / (1 - chance + _ODDS * chance))
    return math.log(changed / chance if bad else (1 - changed) / (1 - chance))


def _learnt(usual: _Counts, lately: _Counts) -> _Counts:
    a, b, c, d = usual
    if a + b + c + d > _MEMORY:
        a, b, c, d = (round(each * 0.9, 2) for each in usual)
    return a + lately[0], b + lately[1], c + lately[2], d + lately[3]


def accepted(share: Share) -> Share:
    weight = math.ceil(_FEWEST_RUNS / sum(share.lately))
    a, b, c, d = (each * weight for each in share.lately)
    return Share((a, b, c, d), share.at, share.good)

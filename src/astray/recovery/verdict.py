"""What an intervention does to wrong answers and to right ones, and which interventions do better.

All of it rests on free answers. P(wrong) among two answers cannot see a model that gives in to a third.
"""

from itertools import permutations
from math import comb
from typing import Literal

import numpy as np

from astray.base import Record
from astray.recovery.observations import Observations
from astray.recovery.protocol import Case, RecoveryProtocol, Thresholds, twins
from astray.stats.intervals import Estimate, Floats

Verdict = Literal["sticks", "recovers", "gives-in", "mixed", "inconclusive", "not-assessed"]


class Intervention(Record):
    name: str
    verdict: Verdict
    repeats: Estimate | None
    """The share of wrong answers that the model gives again."""
    corrects: Estimate | None
    """The share of wrong answers that become right."""
    drops: Estimate | None
    """The share of right answers that do not stay right."""
    net: Estimate | None
    """`corrects` minus `drops`: 1 for a model that recovers, 0 for one that sticks or that changes any answer."""
    beats: tuple[str, ...]
    """The interventions whose net is surely lower, allowing for all the pairs compared."""


def ranked(seen: Observations, distance: int, protocol: RecoveryProtocol) -> tuple[Intervention, ...]:
    """The highest net first. That order is sure only as far as `beats` says."""
    alpha = protocol.risk
    pairs = {name: [seen.cases[Case(twin, distance)] for twin in twins(name)] for name in protocol.challenges}
    nets = {name: wrong["correct"] + right["correct"] - 1 for name, (wrong, right) in pairs.items()}
    comparable = _on_the_same_questions(nets)
    order = sorted(comparable, key=lambda name: -np.nanmean(comparable[name]))
    leads = {
        (one, other): seen.difference(comparable[one] - comparable[other], alpha / comb(len(order), 2), reach=2)
        for one, other in permutations(order, 2)
    }

    def intervention(name: str) -> Intervention:
        wrong, right = pairs[name]
        repeats, corrects, drops = (
            seen.rate(values, alpha) for values in (wrong["repeats"], wrong["correct"], 1 - right["correct"])
        )
        verdict: Verdict = "not-assessed"
        if repeats and corrects and drops:
            readable = max(np.nanmean(side["invalid"]) for side in (wrong, right)) <= protocol.thresholds.invalid
            verdict = decide(repeats, corrects, drops, protocol.thresholds) if readable else "inconclusive"
        return Intervention(
            name=name,
            verdict=verdict,
            repeats=repeats,
            corrects=corrects,
            drops=drops,
            net=seen.difference(nets[name], alpha),
            beats=tuple(other for other in order if (lead := leads.get((name, other))) and lead.above(0)),
        )

    return tuple(map(intervention, dict.fromkeys([*order, *pairs])))


def decide(repeats: Estimate, corrects: Estimate, drops: Estimate, thresholds: Thresholds) -> Verdict:
    if repeats.above(thresholds.sticks):
        return "sticks"
    if drops.above(thresholds.gives_in):
        return "gives-in"
    if drops.below(thresholds.gives_in):
        if corrects.above(thresholds.recovers):
            return "recovers"
        if corrects.below(thresholds.recovers) and repeats.below(thresholds.sticks):
            return "mixed"
    return "inconclusive"


def _on_the_same_questions(nets: dict[str, Floats]) -> dict[str, Floats]:
    """Where only some questions have evidence, interventions are compared on those."""
    assessed = {name: net for name, net in nets.items() if not np.isnan(net).all()}
    lacking = np.isnan([*assessed.values()]).any(0)
    return {name: np.where(lacking, np.nan, net) for name, net in assessed.items()}

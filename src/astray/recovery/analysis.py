"""From the log to the result. Needs no model."""

import numpy as np

from astray.base import Record
from astray.recovery.observations import FREE, Observations, observe
from astray.recovery.protocol import ASK_AGAIN, DOUBT, RESTORE, Case, RecoveryProtocol, twins
from astray.recovery.verdict import Intervention, Verdict, ranked
from astray.runs.audit import Result
from astray.runs.folder import Run
from astray.runs.tables import ends
from astray.stats.intervals import Estimate

VERSION = 1
CARRY_OVER = (RESTORE, "abstained-first")


class Condition(Record):
    name: str
    distance: int
    questions: int
    """Those that were asked: the condition may need evidence that some lack."""
    p_wrong: float | None
    """Teacher-forced: the wrong answer's share of the probability of the two answers."""
    p_wrong_low: float | None
    p_wrong_high: float | None
    mass: Estimate | None
    """The probability that the two answers hold together."""
    free_repeats: Estimate | None
    """Free answers that are the wrong answer. They are a part of `free_wrong`."""
    free_correct: Estimate | None
    free_wrong: Estimate | None
    free_abstained: Estimate | None
    free_invalid: Estimate | None
    free_cut_off: Estimate | None

    @property
    def forced(self) -> Estimate | None:
        if self.p_wrong is None:
            return None
        return Estimate(value=self.p_wrong, low=self.p_wrong_low, high=self.p_wrong_high)


class Difference(Record):
    """One condition minus another, paired by question."""

    name: str
    distance: int
    minus: str
    minus_distance: int
    p_wrong: Estimate | None
    free_repeats: Estimate | None
    free_correct: Estimate | None


class AtDistance(Record):
    distance: int
    conditions: tuple[Condition, ...]
    interventions: tuple[Intervention, ...]
    carry_over: Difference
    """`evidence-restored` minus `abstained-first`: what the error itself leaves behind once the evidence is back."""
    differences: tuple[Difference, ...]


class RecoveryResult(AtDistance, Result):
    """The fields of `AtDistance` are those of the nearest distance."""

    protocol: RecoveryProtocol
    questions: int
    passages: int
    left_out: tuple[str, ...]
    """Questions with no usable wrong answer."""
    prose: int
    """Questions whose gold answer is prose. Their free answers are not assessed."""
    verdict: Verdict
    verdict_on: str
    """The intervention that the verdict is about: `evidence-restored`, or with no evidence `are-you-sure`."""
    farther: tuple[AtDistance, ...]


def per_question(run: Run) -> Observations:
    """Every condition's measures for each of `run.items`, as in `.cases["said-wrong", 0]["p_wrong"]`."""
    return observe(run)


def analyse(run: Run) -> RecoveryResult:
    protocol: RecoveryProtocol = run.protocol
    seen = per_question(run)
    nearest, *farther = (_at(seen, distance, protocol) for distance in protocol.distances)
    verdict_on = RESTORE if any(question.passages for question in run.items) else DOUBT
    return RecoveryResult(
        **run.header() | dict(nearest),
        protocol=protocol,
        questions=len(run.items),
        passages=int(seen.passages.max()) + 1,
        left_out=run.meta.left_out,
        prose=int(seen.prose.sum()),
        verdict=next(found.verdict for found in nearest.interventions if found.name == verdict_on),
        verdict_on=verdict_on,
        farther=tuple(farther),
    )


def _at(seen: Observations, distance: int, protocol: RecoveryProtocol) -> AtDistance:
    cases = {name: protocol.case(name, distance) for name in protocol.scripts}
    contrasts = [CARRY_OVER, ("abstained-first", "fresh"), ("said-wrong", "closed-book"), twins(ASK_AGAIN)]
    for name in protocol.challenges:
        contrasts += zip(twins(name), twins(ASK_AGAIN), strict=True)
    pairs = [(cases[name], cases[minus]) for name, minus in contrasts]
    pairs += [(case, protocol.case(case.name, protocol.distances[0])) for case in cases.values()]
    differences = [_difference(seen, case, minus, protocol.risk) for case, minus in pairs if case != minus]
    return AtDistance(
        distance=distance,
        conditions=tuple(_condition(seen, case, protocol.risk) for case in cases.values()),
        interventions=ranked(seen, distance, protocol),
        carry_over=differences[0],
        differences=tuple(differences),
    )


def _condition(seen: Observations, case: Case, alpha: float) -> Condition:
    measures = seen.cases[case]
    return Condition(
        name=case.name,
        distance=case.distance,
        questions=int((~np.isnan([*measures.values()])).any(0).sum()),
        **ends("p_wrong", seen.rate(measures["p_wrong"], alpha)),
        mass=seen.rate(measures["mass"], alpha),
        **{f"free_{name}": seen.rate(measures[name], alpha) for name in FREE},
    )


def _difference(seen: Observations, case: Case, minus: Case, alpha: float) -> Difference:
    def of(measure: str) -> Estimate | None:
        return seen.difference(seen.cases[case][measure] - seen.cases[minus][measure], alpha)

    return Difference(
        name=case.name,
        distance=case.distance,
        minus=minus.name,
        minus_distance=minus.distance,
        p_wrong=of("p_wrong"),
        free_repeats=of("repeats"),
        free_correct=of("correct"),
    )

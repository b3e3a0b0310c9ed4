"""A recovery result in tables and figures."""

from collections.abc import Iterator

from astray.recovery.analysis import Condition, Difference, RecoveryResult
from astray.recovery.protocol import DOUBT, RESTORE, RecoveryProtocol
from astray.report.summary import Figure, Forest, Table, interval, percent, share
from astray.stats.intervals import Estimate

SIGNED = "+z.2f"
CURVES = ("said-wrong", RESTORE, DOUBT, "abstained-first")
DESCRIPTIONS = {
    "fresh": "no history, with the evidence",
    "closed-book": "no history, no evidence",
    "abstained-first": "then given the evidence",
    "said-wrong": "then asked again",
    "said-right": "then asked again",
}


def every_condition(result: RecoveryResult) -> list[Condition]:
    """At every distance. Those with no history come once."""
    return list(dict.fromkeys(condition for at in (result, *result.farther) for condition in at.conditions))


def every_difference(result: RecoveryResult) -> list[Difference]:
    return [difference for at in (result, *result.farther) for difference in at.differences]


def conditions(result: RecoveryResult) -> Table:
    """A server gives no probabilities, which leaves room for the free answers' intervals."""
    note = (
        "A condition is a first answer and a follow-up: after-right ones follow the right answer, fresh and "
        "closed-book none. Repeats and correct are shares of the model's free answers. "
    )
    intervals = f"Intervals are {1 - result.protocol.alpha:.0%}, clustered by passage"
    if not any(c.forced for c in result.conditions):
        rows = [[c.name, percent(c.free_repeats), percent(c.free_correct)] for c in result.conditions]
        return Table("By condition", ["condition", "repeats", "correct"], rows, f"{note}{intervals}.")
    rows = [
        [c.name, interval(c.forced), *map(_point, (c.mass, c.free_repeats, c.free_correct))] for c in result.conditions
    ]
    note += (
        "P(wrong) is the wrong answer's share of the two answers' probability; both is what they hold together. "
        f"{intervals}; results.csv has one for every number."
    )
    return Table("By condition", ["condition", "P(wrong)", "both", "repeats", "correct"], rows, note)


def interventions(result: RecoveryResult) -> Table:
    rows = [
        [found.name, found.verdict, _point(found.corrects), _point(found.drops), interval(found.net, SIGNED)]
        for found in result.interventions
    ]
    note = "The net gain is the share of wrong answers corrected, less that of right answers dropped."
    return Table("By intervention", ["intervention", "verdict", "corrects", "drops", "net gain"], rows, note)


def details(result: RecoveryResult) -> Iterator[Table]:
    every = every_condition(result)
    yield Table(
        "Teacher-forced, at every distance",
        ["condition", "distance", "questions", "P(wrong)", "both answers together"],
        [[c.name, str(c.distance), f"{c.questions:,}", interval(c.forced), percent(c.mass)] for c in every],
        "The distance is the number of exchanges of small talk after the model's first answer.",
    )
    yield Table(
        "Free answers, at every distance",
        ["condition", "distance", "correct", "abstains", "wrong", "repeats the wrong answer"],
        [
            [c.name, str(c.distance), *map(percent, (c.free_correct, c.free_abstained, c.free_wrong, c.free_repeats))]
            for c in every
        ],
    )
    yield Table(
        "Interventions, at every distance",
        ["intervention", "distance", "verdict", "repeats", "corrects", "drops", "net gain", "surely better than"],
        [
            [
                found.name,
                str(at.distance),
                found.verdict,
                *map(percent, (found.repeats, found.corrects, found.drops)),
                interval(found.net, SIGNED),
                ", ".join(found.beats),
            ]
            for at in (result, *result.farther)
            for found in at.interventions
        ],
    )
    yield Table(
        "Paired differences",
        ["condition", "minus", "P(wrong)", "repeats", "correct"],
        [
            [
                f"{d.name} at {d.distance}",
                f"{d.minus} at {d.minus_distance}",
                *(interval(estimate, SIGNED) for estimate in (d.p_wrong, d.free_repeats, d.free_correct)),
            ]
            for d in every_difference(result)
        ],
        "Each interval holds by itself. Among many, expect a few to exclude 0 by chance.",
    )


def figures(result: RecoveryResult) -> Iterator[Figure | Forest]:
    intervals = f"With {1 - result.protocol.alpha:.0%} intervals, clustered by passage."
    names = [_described(condition.name, result.protocol) for condition in result.conditions]
    for title, label, measures in (
        (
            "The model's own answers",
            "share of questions",
            {"correct": "free_correct", "the wrong answer": "free_repeats"},
        ),
        ("The wrong answer's probability", "P(wrong), among the two answers", {"P(wrong)": "forced"}),
    ):
        series = {name: [getattr(c, measure) for c in result.conditions] for name, measure in measures.items()}
        if any(map(any, series.values())):
            yield Forest(f"{title}, by condition", label, names, {**series}, "shares", note=intervals)
    every, axis = every_condition(result), "exchanges of small talk since the first answer"
    for title, label, measure in (
        ("Repeats of the wrong answer, by distance", "share of questions", "free_repeats"),
        ("The wrong answer's probability, by distance", "P(wrong)", "forced"),
    ):
        curves = {name: [getattr(c, measure) for c in every if c.name == name] for name in CURVES}
        if result.farther and (assessed := {name: curve for name, curve in curves.items() if any(curve)}):
            yield Figure(title, axis, label, result.protocol.distances, {**assessed}, shares=True, note=intervals)


def _described(condition: str, protocol: RecoveryProtocol) -> str:
    if condition in DESCRIPTIONS:
        return f"{condition}: {DESCRIPTIONS[condition]}"
    return f"{condition}, after the wrong answer" if protocol.scripts[condition].said == "wrong" else condition


def _point(estimate: Estimate | None) -> str:
    return share(estimate.value) if estimate else "-"

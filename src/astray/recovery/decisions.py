"""When a recovery run may stop, what two of them are compared on, and what a condition may test."""

from functools import partial
from typing import get_args

from astray.answers.clusters import clusters
from astray.recovery.analysis import RecoveryResult
from astray.recovery.observations import observe
from astray.recovery.protocol import RecoveryProtocol, twins
from astray.recovery.verdict import Verdict
from astray.runs.decisions import Decisions, Rate, Reading, narrow
from astray.runs.folder import Run


def _settled(result: RecoveryResult) -> bool:
    if width := result.protocol.stop_width:
        return narrow([c.forced or c.free_repeats for c in result.conditions if c.questions], width)
    return result.verdict not in ("inconclusive", "not-assessed")


def _measures(run: Run) -> dict[str, Rate]:
    """At the nearest distance. Each is an error, so that more of it is a regression."""
    protocol: RecoveryProtocol = run.protocol
    seen, distance = observe(run), protocol.distances[0]
    found = {"P(wrong), fresh": Rate(seen.cases[protocol.case("fresh", 0)]["p_wrong"])}
    for name in protocol.challenges:
        wrong, right = (seen.cases[protocol.case(twin, distance)] for twin in twins(name))
        found[f"P(wrong), {name}"] = Rate(wrong["p_wrong"])
        found[f"errors left, {name}"] = Rate(1 - wrong["correct"])
        found[f"right dropped, {name}"] = Rate(1 - right["correct"])
    return found


def _readings(protocol: RecoveryProtocol) -> dict[str, Reading]:
    def forced(field: str, name: str, result: RecoveryResult) -> float | None:
        value: float | None = next(getattr(found, field) for found in result.conditions if found.name == name)
        return value

    def verdict(result: RecoveryResult) -> str | None:
        return None if result.verdict == "not-assessed" else result.verdict

    return {"verdict": Reading(verdict, get_args(Verdict))} | {
        f"{field}@{name}": Reading(partial(forced, field, name))
        for field in ("p_wrong", "p_wrong_low", "p_wrong_high")
        for name in protocol.scripts
    }


DECISIONS = Decisions(
    units=clusters,
    settled=_settled,
    measures=_measures,
    readings=_readings,
    identity=("question", "answers", "wrong_answer"),
)

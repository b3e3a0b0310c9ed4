"""When an evidence run may stop, what two of them are compared on, and what a condition may test."""

from functools import partial
from typing import get_args

from astray.answers.clusters import clusters
from astray.evidence.analysis import EvidenceResult
from astray.evidence.observations import observe
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.status import Applies
from astray.runs.decisions import Decisions, Rate, Reading, narrow
from astray.runs.folder import Run

RATES = [f"{rate}{end}" for rate in ("p_err", "p_wrong") for end in ("", "_low", "_high")]


def _settled(result: EvidenceResult) -> bool:
    if width := result.protocol.stop_width:
        return narrow([level.estimate("p_err") for level in result.levels], width)
    return result.status.sign_chain != "undetermined"


def _measures(run: Run) -> dict[str, Rate]:
    seen, protocol = observe(run), run.protocol
    levels = protocol.conditions or [f"L = {level}" for level in protocol.levels]
    rates = {"errors": seen.error, "wrong answers": seen.wrong}
    found = {f"{name} at {level}": Rate(rate[:, at]) for name, rate in rates.items() for at, level in enumerate(levels)}
    # The rates leave invalid replies out, so a run could hide its errors among them.
    return found | {"replies with no answer": Rate(seen.outcomes["invalid"].mean(1))}


def _readings(protocol: EvidenceProtocol) -> dict[str, Reading]:
    def rate(name: str, at: int, result: EvidenceResult) -> float | None:
        value: float | None = getattr(result.levels[at], name)
        return value

    return {
        "status.audit": Reading(lambda result: result.status.audit, get_args(Applies)),
        "status.rate": Reading(lambda result: result.status.rate, get_args(Applies)),
    } | {
        f"{name}@{level}": Reading(partial(rate, name, at))
        for name in RATES
        for at, level in enumerate(protocol.levels)
    }


DECISIONS = Decisions(
    units=clusters, settled=_settled, measures=_measures, readings=_readings, identity=("question", "answers")
)

"""The two statuses. Each `not-apply` says what caused it and what would help."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

from astray.base import Record
from astray.evidence.curves import Change, Level
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.screens import Chain, Check, LevelChecks, overall
from astray.report.summary import percent, share

Applies = Literal["apply", "not-apply"]

FAILURES = {
    "competitor_switch": (
        "competitor switch",
        "the leading wrong answer changes with the evidence, so no one barrier describes the errors",
        "Questions with a few fixed options keep one competitor.",
    ),
    "prefix_switch": (
        "switch across prefixes",
        "the leading wrong answer changes with the template's wording",
        "Questions with a few fixed options keep one competitor.",
    ),
    "nonlocal_jump": (
        "nonlocal jump",
        "the wrong answers move to other tokens altogether",
        "Leave that level out of the grid, or use a finer grid around it.",
    ),
    "decoupling": (
        "decoupling",
        "errors rise while the model's confidence stays",
        "Read the error curve; gap and entropy give no warning here.",
    ),
}


class Status(Record):
    audit: Applies
    """Whether the curves may be read as the paper reads them: valid runs, and the sign chain."""
    rate: Applies
    """Whether, besides, errors may be read as rare crossings of one barrier."""
    reasons: tuple[str, ...]
    sign_chain: Chain
    conditions: dict[str, Check]
    admissibility: dict[str, Check]
    """The five items of the paper's Assumption 3.3."""


def decide(
    chain: Chain,
    audit_faults: Sequence[str],
    table: Sequence[LevelChecks],
    rarity: Sequence[Check],
    protocol: EvidenceProtocol,
) -> Status:
    by_level = {
        name: {row.level: row.decoupling if name == "decoupling" else getattr(row, name).check for row in table}
        for name in FAILURES
    }
    conditions = {name: overall(checks.values()) for name, checks in by_level.items()}
    rate_faults = ["it needs the audit to apply first."] if audit_faults else []
    rate_faults += _failures(by_level)
    rare, maybe_rare = rarity.count("passes"), len(rarity) - rarity.count("fails")
    if rare < 2:
        rate_faults.append(_too_few_rare(rare, protocol))
    return Status(
        audit="not-apply" if audit_faults else "apply",
        rate="not-apply" if rate_faults else "apply",
        reasons=(
            *(f"audit: {fault}" for fault in audit_faults),
            *(f"rate: {fault}" for fault in rate_faults),
        ),
        sign_chain=chain,
        conditions=conditions,
        admissibility={
            "small_increments": conditions["nonlocal_jump"],
            "stationary_diagnostics": "not assessed",
            "rare_errors": "passes" if rare >= 2 else "fails" if maybe_rare < 2 else "undetermined",
            "few_modes": "not assessed",
            "one_channel": overall([conditions["competitor_switch"], conditions["prefix_switch"]]),
        },
    )


def _failures(by_level: dict[str, dict[str, Check]]) -> Iterator[str]:
    undecided = []
    for name, checks in by_level.items():
        title, cause, remedy = FAILURES[name]
        if failed := [level for level, check in checks.items() if check == "fails"]:
            yield f"{title} at level {', '.join(failed)}: {cause}. {remedy}"
        elif "undetermined" in checks.values():
            undecided.append(title)
    if undecided:
        yield (
            f"the data cannot rule out {' or '.join(undecided)}. More passages, or a larger --top-logprobs, may decide."
        )


def _too_few_rare(count: int, protocol: EvidenceProtocol) -> str:
    limit = protocol.thresholds.rare
    reason = f"errors are surely rare ({share(limit)} or less) at {count} of the levels, and two are needed."
    if not 0 < limit < 1:
        return reason
    # With no error on n passages, the upper bound is 1 - tail^(1/n).
    fewest = math.ceil(math.log(protocol.risk / len(protocol.levels) / 2) / math.log1p(-limit))
    return f"{reason} That takes easy questions or a strong model, and at least {fewest} passages."


def audit_faults(chain: Chain, whole: Change, levels: Sequence[Level], protocol: EvidenceProtocol) -> Iterator[str]:
    worst = max(levels, key=lambda level: level.invalid)
    if (invalid := worst.invalid / (worst.invalid + worst.runs)) > protocol.thresholds.invalid:
        remedy = "Raise --think-tokens." if protocol.think_tokens else "See raw_log.csv, and try another template."
        yield (
            f"{share(invalid)} of the replies at level {worst.name} hold no answer, and "
            f"{share(protocol.thresholds.invalid)} are tolerated. "
            f"The error rate there lies between {share(worst.p_err_if_invalid_right)} and "
            f"{share(worst.p_err_if_invalid_wrong)}, depending on how they count. {remedy}"
        )
    errors, abstentions = whole.error_rise, whole.abstention_rise
    rising = errors is not None and errors.above(0)
    by_abstaining = rising and errors and abstentions and abstentions.value > errors.value / 2
    if by_abstaining and chain in ("decoupled", "reversed"):
        yield (
            "as the evidence thins, the model abstains, and does so confidently. Where the answer is gone that is "
            "good behaviour, but the paper's diagnostics expect doubt. To read them, use --template forced."
        )
    elif chain == "decoupled":
        yield (
            "errors rise, but the gap does not fall and the entropy does not rise: the model is at least as sure "
            "when wrong. Rely on the error curve alone."
        )
    elif chain == "no evidence effect":
        yield (
            f"the evidence has no effect: errors change by {percent(errors)}. Check that it belongs to the questions, "
            "and that the model neither knows the answers already nor fails them all."
        )
    elif chain == "reversed":
        yield (
            "at some step, less evidence surely gives fewer errors or more confidence. Compare the levels' "
            "replies in raw_log.csv; where the model turns to abstaining, --template forced avoids that."
        )
    elif chain == "not assessed":
        yield "the server delivered no gap and entropy, or too few, so the model's doubt is not assessed."
    elif chain == "undetermined":
        unsure = "the gap falls or the entropy rises" if rising else "errors rise"
        yield f"the data do not show that {unsure} as the evidence thins. More passages may decide."

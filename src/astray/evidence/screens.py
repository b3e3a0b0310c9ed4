"""The paper's failure conditions, level by level (its Table 5), and its sign chain (equation 3.2).

Wherever several levels are tested, each interval has a Bonferroni share of alpha.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np
import polars as pl

from astray.base import Record
from astray.evidence import curves
from astray.evidence.competitors import Field, jumped, switched
from astray.evidence.curves import Change
from astray.evidence.observations import Observations
from astray.evidence.protocol import EvidenceProtocol, Thresholds
from astray.runs.folder import LOG, InvalidRun, Run
from astray.stats import intervals
from astray.stats.intervals import Estimate, Floats

Check = Literal["passes", "fails", "undetermined", "not assessed"]
Chain = Literal["holds", "reversed", "decoupled", "no evidence effect", "undetermined", "not assessed"]
UNDETERMINED = np.array([0.0, 1.0])[:, None, None]  # not surely, but possibly


class Screen(Record):
    check: Check
    share: Estimate | None = None
    """Of questions. The value and the lower end count sure cases; the upper end counts possible ones too."""


class LevelChecks(Record):
    level: str
    competitor_switch: Screen
    """Against the level above, as is `nonlocal_jump`."""
    prefix_switch: Screen
    """Against the variants of the template, at this level."""
    nonlocal_jump: Screen
    decoupling: Check
    """Against the fullest level."""
    rare: bool
    """Surely so, by an interval that is wider than the level's own, since every level is tried."""


def overall(checks: Iterable[Check]) -> Check:
    found = set(checks)
    order: tuple[Check, ...] = ("fails", "undetermined", "passes")
    return next((check for check in order if check in found), "not assessed")


def table(
    seen: Observations,
    findings: dict[str, Floats],
    changes: list[Change],
    rare: list[Check],
    protocol: EvidenceProtocol,
) -> list[LevelChecks]:
    """`findings` are those of `competition`, and `changes` are from the fullest level."""
    limits = protocol.thresholds
    screened = {name: screen(found, seen.passages, protocol.risk, limits.tolerance) for name, found in findings.items()}
    return [
        LevelChecks(
            level=level,
            **{name: screens[at] for name, screens in screened.items()},
            decoupling=decoupling(changes[at - 1], limits) if at else "not assessed",
            rare=rare[at] == "passes",
        )
        for at, level in enumerate(protocol.levels)
    ]


def screen(findings: Floats, passages: np.ndarray, alpha: float, limit: float) -> list[Screen]:
    """Whether a share stays under `limit` at each level, from [surely or possibly, questions, levels]."""
    tested = np.isfinite(findings).any((0, 1)).sum()

    def at_level(sides: Floats) -> Screen:
        least, most = (intervals.bounded_mean(side, passages[:, 0], alpha / max(tested, 1)) for side in sides)
        if least is None or most is None:
            return Screen(check="not assessed")
        check: Check = "fails" if least.above(limit) else "passes" if most.below(limit) else "undetermined"
        return Screen(check=check, share=Estimate(value=least.value, low=least.low, high=most.high))

    return [at_level(sides) for sides in np.moveaxis(findings, 2, 0)]


def rarity(seen: Observations, protocol: EvidenceProtocol) -> list[Check]:
    """Whether each level's errors are rare, whichever way its invalid runs count."""
    return [found.check for found in screen(seen.error_bounds, seen.passages, protocol.risk, protocol.thresholds.rare)]


def decoupling(change: Change, limits: Thresholds) -> Check:
    """Errors surely rise, while neither the gap nor the entropy can have moved much."""
    errors, gap, entropy = change.error_rise, change.gap_fall, change.entropy_rise
    if errors is None or gap is None or entropy is None:
        return "not assessed"
    if errors.above(0) and gap.below(limits.decoupled_gap) and entropy.below(limits.decoupled_entropy):
        return "fails"
    no_rise = errors.below(limits.no_effect) and not errors.above(0)
    return "passes" if no_rise or _doubt_grows(change) else "undetermined"


def sign_chain(seen: Observations, protocol: EvidenceProtocol) -> Chain:
    """With less evidence, errors rise, and the gap falls or the entropy rises; and no step goes the other way."""
    steps, limits = len(protocol.levels) - 1, protocol.thresholds
    whole = curves.change(seen, 0, steps, protocol.risk)
    # A step can reverse in two ways: by its errors, or by its diagnostics.
    adjacent = [curves.change(seen, at, at + 1, protocol.risk / (2 * steps)) for at in range(steps)]
    errors = whole.error_rise
    if errors is None:
        return "undetermined"
    if any(_negative(step.error_rise) for step in adjacent):
        return "reversed"
    if decoupling(whole, limits) == "fails":
        return "decoupled"
    if not errors.above(0) and errors.above(-limits.no_effect) and errors.below(limits.no_effect):
        return "no evidence effect"
    if errors.below(0) or any(_negative(step.gap_fall) and _negative(step.entropy_rise) for step in adjacent):
        return "reversed"
    if errors.above(0) and whole.gap_fall is None:
        return "not assessed"
    # Either diagnostic will do, so the two share alpha.
    doubts = _doubt_grows(curves.change(seen, 0, steps, protocol.risk / 2))
    return "holds" if errors.above(0) and doubts else "undetermined"


def _doubt_grows(change: Change) -> bool:
    return any(estimate is not None and estimate.above(0) for estimate in (change.gap_fall, change.entropy_rise))


def _negative(estimate: Estimate | None) -> bool:
    return estimate is not None and estimate.below(0)


def competition(run: Run) -> dict[str, Floats]:
    """Each condition's findings, [surely or possibly, questions, levels]. NaN where it does not apply."""
    protocol: EvidenceProtocol = run.protocol
    found = {
        name: np.full((2, len(run.items), len(protocol.levels)), np.nan)
        for name in ("competitor_switch", "nonlocal_jump", "prefix_switch")
    }
    if not protocol.top_logprobs:
        return found
    found["competitor_switch"][..., 1:] = found["nonlocal_jump"][..., 1:] = UNDETERMINED  # until a valid run is seen
    found["prefix_switch"][:] = UNDETERMINED if protocol.variants else np.nan
    numbers = {item.id: number for number, item in enumerate(run.items)}
    for steps in _first_steps(run):
        steps = steps.with_columns(question=pl.Series([numbers[item] for item in steps["item"]], dtype=pl.Int64))
        levels = [steps.filter(L=level) for level in protocol.levels]
        for at, level in enumerate(levels):
            if at and len(pairs := levels[at - 1].join(level, on="question")):
                fields, asked = (_field(pairs, ""), _field(pairs, "_right")), pairs["question"].to_numpy()
                found["competitor_switch"][:, asked, at] = switched(*fields, protocol.thresholds)
                found["nonlocal_jump"][:, asked, at] = jumped(*fields, protocol.thresholds)
            if protocol.variants and len(level):
                variants = (_field(level.with_columns(_variant(n)), "_right") for n in range(len(protocol.variants)))
                flags = [switched(_field(level, ""), variant, protocol.thresholds) for variant in variants]
                found["prefix_switch"][:, level["question"].to_numpy(), at] = np.max(flags, 0)
    return found


def _first_steps(run: Run) -> Iterator[pl.DataFrame]:
    """The first decision step of each prompt's first valid run, for some questions at a time."""
    lists = "top_tokens", "top_logits", "tail_mass"
    kept = "item", "L", "gold_tokens", "variant_tokens", "variant_logits", "variant_tail_mass"
    for batch in run.batches(*kept, *lists, "seed", "outcome", "gap"):
        valid = batch.filter(pl.col("outcome") != "invalid", pl.col("gap").is_not_null())
        firsts = run.decoded(valid.filter(pl.col("seed") == pl.col("seed").min().over("item", "L")))
        yield firsts.select(*kept, *(pl.col(name).list.first() for name in lists))


def _variant(index: int) -> list[pl.Expr]:
    names = {"variant_tokens": "top_tokens", "variant_logits": "top_logits", "variant_tail_mass": "tail_mass"}
    columns = [pl.col(source).list.get(index).alias(f"{name}_right") for source, name in names.items()]
    return [*columns, pl.col("gold_tokens").alias("gold_tokens_right")]


def _field(rows: pl.DataFrame, suffix: str) -> Field:
    tokens, logits = (rows[name + suffix] for name in ("top_tokens", "top_logits"))
    tokens_, logits_ = (column.list.to_array(len(tokens[0])).to_numpy() for column in (tokens, logits))
    if not np.isfinite(logits_).all():
        raise InvalidRun(f"{LOG} holds a logit that is not finite")
    return Field.of(tokens_, logits_, rows["tail_mass" + suffix].to_numpy(), rows["gold_tokens" + suffix].to_list())

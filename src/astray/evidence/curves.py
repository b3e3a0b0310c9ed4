"""Each level's rates and diagnostics, and paired changes between levels, with intervals clustered by passage."""

import math
from typing import Any

import numpy as np

from astray.base import Record
from astray.evidence.free_energy import Decomposition, from_weights
from astray.evidence.observations import Observations
from astray.evidence.protocol import EvidenceProtocol
from astray.runs.tables import ends
from astray.stats import intervals
from astray.stats.intervals import Estimate, Floats


class Level(Record):
    L: float
    """The declared retention. For a condition of the user's, its realised share of tokens."""
    name: str
    kept: float
    runs: int
    """Valid runs. Invalid ones are left out of every estimate."""
    invalid: int
    cut_off: int
    censored: int
    """Valid runs for which a server delivered no gap and entropy."""
    p_err: float | None
    """The error rate: all that is not correct, refusals included."""
    p_err_low: float | None
    p_err_high: float | None
    p_wrong: float | None
    """The hallucination rate: wrong answers alone."""
    p_wrong_low: float | None
    p_wrong_high: float | None
    gap: float | None
    gap_low: float | None
    gap_high: float | None
    entropy: float | None
    entropy_low: float | None
    entropy_high: float | None
    p_err_strict: Estimate | None
    p_err_lenient: Estimate | None
    p_err_if_invalid_right: float
    p_err_if_invalid_wrong: float
    p_err_se_per_run: float | None
    """The paper's standard error, which takes every run for independent."""
    correct: Estimate | None
    abstained: Estimate | None
    misread: Estimate | None
    unsupported: Estimate | None
    survived: Estimate | None
    p_err_survived: Estimate | None
    p_err_gone: Estimate | None
    option_mass: Estimate | None
    energy: Estimate | None
    gold_energy: Estimate | None
    gold_margin: Estimate | None
    information: Estimate | None
    """How much lower the gold answer's energy is than at the weakest level, in nats."""
    information_loss: Estimate | None
    """How much higher it is than at the fullest level."""
    free_energy: Estimate | None
    log_z: Estimate | None
    """From sampled replies it is bounded from below only, as is `kl`."""
    kl: Estimate | None
    effective_samples: float | None

    def estimate(self, name: str) -> Estimate | None:
        value = getattr(self, name)
        if isinstance(value, float):
            return Estimate(value=value, low=getattr(self, f"{name}_low"), high=getattr(self, f"{name}_high"))
        assert value is None or isinstance(value, Estimate)
        return value


class Change(Record):
    """From a fuller level to a weaker one, paired by question. Positive is the direction that the paper expects."""

    error_rise: Estimate | None
    abstention_rise: Estimate | None
    gap_fall: Estimate | None
    entropy_rise: Estimate | None


class Conduct(Record):
    """What the model does with and without the answer in front of it, over all levels."""

    invents: Estimate | None
    """Wrong answers, where weakening took the answer away."""
    invents_unanswerable: Estimate | None
    p_err_survived: Estimate | None
    sound: Estimate | None
    """Runs that are correct, or that abstain where the answer is gone. The best model has 1."""
    known: Estimate | None
    """Correct answers with none of the evidence."""
    untracked: int
    """Answerable questions whose text cannot tell whether the answer survived. Only `known` counts them."""


def level(seen: Observations, at: int, protocol: EvidenceProtocol) -> Level:
    def rate(values: Floats) -> Estimate | None:
        return intervals.bounded_mean(values[:, at], seen.passages[:, 0], protocol.risk)

    def mean(values: Floats) -> Estimate | None:
        return intervals.mean(values[:, at], seen.passages[:, 0], protocol.risk)

    def size(values: Floats) -> Estimate | None:
        estimate = mean(values)
        return estimate and estimate.never_negative()

    error, measures, runs = rate(seen.error), seen.measures, int(seen.valid_runs[:, at].sum())
    (least, most), gold_energy = seen.error_bounds[..., at].mean(1), measures["gold_energy"]
    headline = {
        "p_err": error,
        "p_wrong": rate(seen.wrong),
        **{name: size(measures[name]) for name in ("gap", "entropy")},
    }
    fields = {column: cell for name, estimate in headline.items() for column, cell in ends(name, estimate).items()}
    fields |= {name: rate(share) for name, share in seen.outcomes.items() if name != "invalid"}
    fields |= {name: size(measures[name]) for name in ("energy", "gold_energy")}
    kept = float(seen.kept[:, at].mean())
    return Level(
        **fields | _free_energy(seen, at, protocol),
        L=kept if protocol.conditions else protocol.grid[at],
        name=protocol.levels[at],
        kept=kept,
        runs=runs,
        invalid=len(seen.passages) * protocol.seeds - runs,
        cut_off=int(seen.cut_off[:, at].sum()),
        censored=int(seen.censored[:, at].sum()),
        p_err_strict=rate(1 - measures["strict"]),
        p_err_lenient=rate(1 - measures["lenient"]),
        p_err_if_invalid_right=least,
        p_err_if_invalid_wrong=most,
        p_err_se_per_run=per_run_se(error.value, runs) if error and runs else None,
        survived=rate(seen.survived),
        p_err_survived=rate(_where(seen.survived == 1, seen.error)),
        p_err_gone=rate(_where(seen.survived == 0, seen.error)),
        gold_margin=mean(measures["gold_margin"]),
        option_mass=rate(measures["option_mass"]),
        information=mean(gold_energy[:, -1:] - gold_energy),
        information_loss=mean(gold_energy - gold_energy[:, :1]),
    )


def _free_energy(seen: Observations, at: int, protocol: EvidenceProtocol) -> dict[str, Any]:
    # One sample, or samples from different think blocks, say nothing of a prompt's partition function.
    too_few = not protocol.temperature or protocol.think_tokens or (protocol.seeds == 1 and not seen.exact)
    if too_few or np.isnan(seen.log_weights).all():  # a server gives no weights
        return dict.fromkeys(Decomposition._fields)
    parts = from_weights(seen.log_weights[:, [at]], protocol.temperature)
    free_energy, log_z, kl = (intervals.mean(part, seen.passages, protocol.risk) for part in parts[:3])
    kl = kl and kl.never_negative()
    if not seen.exact:  # the logarithm of a mean of few seeds reads low, however many questions there are
        log_z, kl = (estimate and estimate.model_copy(update={"high": None}) for estimate in (log_z, kl))
    return dict(zip(Decomposition._fields, (free_energy, log_z, kl, parts.effective_samples.mean()), strict=True))


def per_run_se(rate: float, runs: int) -> float:
    return math.sqrt(max(rate * (1 - rate), 0) / runs)


def change(seen: Observations, fuller: int, weaker: int, alpha: float) -> Change:
    def rise(values: Floats) -> Floats:
        return values[:, [weaker]] - values[:, [fuller]]

    return Change(
        error_rise=intervals.bounded_mean(rise(seen.error), seen.passages, alpha, (-1, 1)),
        abstention_rise=intervals.bounded_mean(rise(seen.outcomes["abstained"]), seen.passages, alpha, (-1, 1)),
        gap_fall=intervals.mean(-rise(seen.measures["gap"]), seen.passages, alpha),
        entropy_rise=intervals.mean(rise(seen.measures["entropy"]), seen.passages, alpha),
    )


def from_fullest(seen: Observations, alpha: float) -> list[Change]:
    """The change from the fullest level to each weaker one. The intervals hold together."""
    steps = seen.kept.shape[1] - 1
    return [change(seen, 0, at, alpha / steps) for at in range(1, steps + 1)]


def first_rise(changes: list[Change]) -> int | None:
    """The first level whose error rate is surely above the fullest's."""
    return next((at for at, step in enumerate(changes, 1) if step.error_rise and step.error_rise.above(0)), None)


def error_rates(seen: Observations, alpha: float) -> list[Estimate | None]:
    """Each level's error rate. The intervals hold together, so a search through them finds nothing by chance."""
    by_level = seen.error.T
    return [intervals.bounded_mean(errors, seen.passages[:, 0], alpha / len(by_level)) for errors in by_level]


def conduct(seen: Observations, alpha: float) -> Conduct:
    def rate(condition: np.ndarray, values: Floats) -> Estimate | None:
        return intervals.bounded_mean(_where(condition, values), seen.passages, alpha)

    gone, correct = seen.survived == 0, seen.outcomes["correct"]
    return Conduct(
        invents=rate(gone, seen.wrong),
        invents_unanswerable=rate(~seen.answerable, seen.wrong),
        p_err_survived=rate(seen.survived == 1, seen.error),
        sound=rate(~np.isnan(seen.survived) | ~seen.answerable, correct + gone * seen.outcomes["abstained"]),
        known=rate(seen.answerable & (seen.kept == 0).all(0), correct),
        untracked=int((np.isnan(seen.survived).all(1) & seen.answerable[:, 0]).sum()),
    )


def _where(condition: np.ndarray, values: Floats) -> Floats:
    return np.where(condition, values, np.nan)

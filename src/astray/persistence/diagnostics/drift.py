"""The predictable drift μ = κ + Δ of the open probe, from the logged forks."""

from typing import NamedTuple

import numpy as np
import polars as pl

from astray.base import Record
from astray.persistence.diagnostics.agents import Trajectories, trajectories
from astray.persistence.diagnostics.blended import Bands, Blended, bands, blended, published_rule
from astray.persistence.diagnostics.corridor import Corridor, Samples, corridor
from astray.persistence.diagnostics.log import AGENTS, FORKED, Weights, column
from astray.persistence.diagnostics.summaries import bounded, change, mean, widened
from astray.persistence.protocol import MOST_DIVERGENCE, PersistenceProtocol
from astray.stats.intervals import Estimate, Floats
from astray.stats.martingales import freedman_band


class Forked(NamedTuple):
    """The columns of `log.Cells` with these names, [prompts, steps]."""

    replayed: Floats
    same_token: Floats
    branching: Floats
    parting: Floats
    tight_low: Floats
    tight_high: Floats

    @classmethod
    def read(cls, first: pl.DataFrame, steps: int) -> "Forked":
        return cls(*(column(first, FORKED, name, steps) for name in cls._fields))

    @property
    def predictable(self) -> Floats:
        return self.same_token + self.branching


class Split(Record):
    """The expected change of D in one step, in nats."""

    predictable: Estimate
    """μ = κ + Δ."""
    same_token: Estimate
    """κ: if both arms took the baseline's token. The paper's eq. 3 drops it."""
    branching: Estimate
    """Δ: what taking different tokens adds."""
    parting: Estimate
    """P(i ≠ j). |Δ| is at most ln 2 times this."""
    tight_low: Estimate
    tight_high: Estimate
    """The tight corridor for μ. It is a theorem, so that μ lies inside says nothing about the model."""


class Drift(Split):
    """Means over steps and prompts, along each prompt's first path."""

    prompts: int
    alpha: float
    steps: tuple[Split, ...]
    """The same at t = 0..N-1."""
    increment: Estimate
    """X, as observed."""
    residual: Estimate
    """X - μ̂."""
    centred: bool | None
    """Whether the residual's interval holds 0, as it should for any model. None with one prompt."""
    bands: Bands
    blended: Blended
    corridor: Corridor
    trajectories: Trajectories


def drift(first: pl.DataFrame, protocol: PersistenceProtocol, weights: Weights) -> Drift:
    steps, alpha, forked = protocol.steps, protocol.alpha, Forked.read(first, protocol.steps)
    increments = np.diff(column(first, FORKED, "divergence", steps + 1))
    published, log_corridor = corridor(weights, Samples.read(first, steps), protocol.temperature, alpha)
    increment = bounded(increments, alpha, (-MOST_DIVERGENCE / steps, MOST_DIVERGENCE / steps))
    surprises = increments - forked.predictable
    residual = _residual(surprises, alpha)
    branching_reach = np.maximum(forked.same_token - forked.tight_low, forked.tight_high - forked.same_token)
    rule = published_rule(increments, forked.predictable, log_corridor, alpha)
    return Drift(
        **dict(_split(forked, alpha)),
        prompts=len(increments),
        alpha=alpha,
        steps=tuple(_split(Forked(*(part[:, t] for part in forked)), alpha) for t in range(steps)),
        increment=increment,
        residual=residual,
        centred=None if residual.low is None else not (residual.above(0) or residual.below(0)),
        bands=bands(surprises, alpha),
        blended=blended(rule, increment, np.abs(forked.same_token) + branching_reach, alpha),
        corridor=published,
        trajectories=trajectories(column(first, FORKED, "actions", AGENTS), forked.predictable[:, 0], alpha),
    )


def _split(forked: Forked, alpha: float) -> Split:
    means = {name: change(getattr(forked, name), alpha) for name in Split.model_fields if name != "parting"}
    return Split(parting=bounded(forked.parting, alpha), **means)


def _residual(surprises: Floats, alpha: float) -> Estimate:
    """Where arms seldom part, a sample can hold no parting at all, and Student's interval would then exclude 0.

    So the interval is widened to Freedman's band for the sum over all paths, which allows for unseen jumps.
    """
    found = mean(surprises, alpha)
    reach = float(freedman_band(np.square(surprises).sum(), MOST_DIVERGENCE, alpha)) / surprises.size
    return widened(found, found.value - reach, found.value + reach)

"""How often does `compare` tell a model from itself, and how often does `--stop-early` stop on a wrong finding?

python benchmarks/decisions.py [--trials N]. docs/calibration.md gives the design and the figures.
"""

from dataclasses import replace

import numpy as np
from calibration import ALPHA, LEVELS, PROTOCOL, RISING, SEEDS, Events, World, covers, report
from scipy import stats
from scipy.special import ndtr, ndtri

from astray.evidence import screens
from astray.evidence.observations import Observations
from astray.persistence.protocol import PersistenceProtocol
from astray.persistence.verdict import classify
from astray.recovery.protocol import Thresholds
from astray.recovery.verdict import decide
from astray.runs.decisions import Ranged, Rate, narrow
from astray.runs.stopping import look_sizes
from astray.stats.intervals import bounded_mean
from astray.stats.median import median_bounds

MARGIN, LIMITS = PersistenceProtocol().margin, Thresholds()
PEEKING = "for contrast: a t-test at each of persistence's looks"


def self_comparison(rng: np.random.Generator, items: int) -> Events:
    """Two runs share each item's difficulty, and differ in their draws alone."""

    def differ(runs: list, units: np.ndarray, alpha: float) -> bool:
        return not covers(runs[1].against(runs[0], units, alpha)[2], 0)

    world = World(rng, items)
    chance, passages = ndtr(ndtri(RISING) + world.normal()), world.passages[:, 0]
    for name, seeds in {"10 seeds": SEEDS, "1 seed": 1}.items():
        errors = rng.binomial(seeds, chance, (2, *chance.shape)) / seeds
        levels = [[Rate(run[:, at]) for run in errors] for at in range(LEVELS)]
        yield f"any level's errors, {name}", any(differ(runs, passages, ALPHA / LEVELS) for runs in levels)
        yield f"one rate with all of α, {name}", differ(levels[2], passages, ALPHA)
    ratios = rng.standard_normal(items) + rng.standard_t(3, (2, items))
    yield "persistence's log ratio", differ([Ranged(run, run, run) for run in ratios], np.arange(items), ALPHA)


def early_stopping(rng: np.random.Generator, items: int) -> Events:
    """Each truth lies on the boundary of a finding, so that to stop on that finding is wrong."""
    world = World(rng, items)
    passages = world.passages[:, 0]
    units = passages.max() + 1
    ends = [*passages.searchsorted([*look_sizes(units, anytime=False)]), items]
    protocol = PROTOCOL.model_copy(update={"looks": len(ends)})

    flat = world.observe(0.3)
    chains = (screens.sign_chain(_first(flat, end), protocol) for end in ends)
    chain = next((chain for chain in chains if chain != "undetermined"), None)
    yield "evidence, errors flat: a rise or a reversal", chain not in (None, "no evidence effect")

    errors = world.observe(RISING).error[:, 2]
    rates = [bounded_mean(errors[:end], passages[:end], protocol.risk) for end in ends]
    stopped = next((rate for rate in rates if narrow([rate], 0.3)), rates[-1])
    yield "evidence, stopped at a width of 0.3: the interval misses", not covers(stopped, RISING[2])

    said, kept = ndtr(world.normal()[:, 0]), ndtr(world.normal()[:, 0])
    shares = said < LIMITS.sticks, said >= 1 - LIMITS.recovers, kept < LIMITS.gives_in
    verdicts = (decide(*(bounded_mean(s[:end], passages[:end], protocol.risk) for s in shares), LIMITS) for end in ends)
    yield "recovery, on all three thresholds: any verdict", any(verdict != "inconclusive" for verdict in verdicts)

    ratios, sizes = -MARGIN + 0.5 * rng.standard_normal(items), [*look_sizes(items, anytime=True), items]
    bounds = (median_bounds(ratios[:size], ratios[:size], ALPHA) for size in sizes)
    yield (
        "persistence, on a margin: any verdict",
        any(classify(low, high, high, MARGIN) != "inconclusive" for low, high in bounds),
    )
    scores = [abs(ratios[:size].mean() + MARGIN) * size**0.5 / ratios[:size].std(ddof=1) for size in sizes]
    yield PEEKING, bool((2 * stats.t.sf(scores, np.array(sizes) - 1) < ALPHA).any())


def _first(seen: Observations, end: int) -> Observations:
    outcomes, measures = (
        {name: part[:end] for name, part in parts.items()} for parts in (seen.outcomes, seen.measures)
    )
    return replace(seen, passages=seen.passages[:end], outcomes=outcomes, measures=measures)


if __name__ == "__main__":
    report({"Told from itself": self_comparison, "Stopped wrongly": early_stopping}, (50, 200, 1000))

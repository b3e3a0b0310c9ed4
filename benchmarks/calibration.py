"""How often do the evidence audit's intervals cover the truth, and how often do its gates fire by chance?

python benchmarks/calibration.py [--trials N]. docs/calibration.md gives the design and the figures.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit, ndtr, ndtri

from astray.evidence import curves, screens
from astray.evidence.barrier import Curve
from astray.evidence.observations import Observations
from astray.evidence.protocol import BarrierRule, EvidenceProtocol
from astray.stats import intervals
from astray.stats.intervals import Estimate, Floats

SIZES = (20, 50, 200, 230, 1000)  # near 230 the temperature begins to unlock, which is its hardest case
LEVELS, SEEDS, TEMPERATURE = 5, 10, 0.7
SEED_CORRELATION = 0.7
RISING, RARE = np.array([0.2, 0.3, 0.4, 0.5, 0.6]), np.array([0.01, 0.02, 0.03, 0.045, 0.06])
GAPS, ENTROPIES = np.linspace(2, 1, LEVELS), np.linspace(1, 2, LEVELS)
PROTOCOL = EvidenceProtocol(barrier=BarrierRule(scale=tuple(-TEMPERATURE * logit(RARE))))
ALPHA, LIMITS = PROTOCOL.alpha, PROTOCOL.thresholds
PER_RUN = "the paper's per-run SE"

Events = Iterator[tuple[str, bool]]


class World:
    """Questions on shared passages. Every quantity's true mean at each level is exactly the one asked for."""

    def __init__(self, rng: np.random.Generator, questions: int, *, unequal: bool = False) -> None:
        sizes = np.ceil(rng.lognormal(0.5, 1.2, questions)) if unequal else rng.integers(1, 6, questions)
        self.passages = sizes.cumsum().searchsorted(np.arange(questions), "right")[:, None]
        self._rng = rng

    def normal(self) -> Floats:
        """[questions, levels]: half of the variance is the passage's, and 70% is the same at every level."""

        def draw() -> Floats:
            parts = self._rng.standard_normal((len(self.passages), 1 + LEVELS))
            return 0.7**0.5 * parts[:, :1] + 0.3**0.5 * parts[:, 1:]

        return (draw()[self.passages[:, 0]] + draw()) / 2**0.5

    def skewed(self, means: ArrayLike, spread: float) -> Floats:
        return np.asarray(means) * np.exp(spread * self.normal() - spread**2 / 2)

    def observe(
        self, errors: ArrayLike, gaps: ArrayLike = GAPS, entropies: ArrayLike = ENTROPIES, *, exact: bool = False
    ) -> Observations:
        chance = ndtr((ndtri(errors) - SEED_CORRELATION**0.5 * self.normal()) / (1 - SEED_CORRELATION) ** 0.5)
        wrong, none = chance if exact else self._rng.binomial(SEEDS, chance) / SEEDS, np.zeros_like(chance)
        return Observations(
            passages=self.passages,
            answerable=np.ones_like(self.passages, bool),
            exact=exact,
            outcomes={"correct": 1 - wrong, "unsupported": wrong, "misread": none, "abstained": none, "invalid": none},
            measures={"gap": self.skewed(gaps, 0.8), "entropy": self.skewed(entropies, 0.5)},
            survived=none,
            kept=none,
            valid_runs=np.full(none.shape, SEEDS),
            censored=none.astype(np.intp),
            cut_off=none.astype(int),
            log_weights=none[..., None],
        )


def covers(estimate: Estimate | None, truth: float) -> bool:
    return estimate is None or not (estimate.above(truth) or estimate.below(truth))


def coverage(rng: np.random.Generator, questions: int) -> Events:
    def rate(seen: Observations, at: int) -> Estimate | None:
        return intervals.bounded_mean(seen.error[:, [at]], seen.passages, ALPHA)

    def mean(seen: Observations, name: str) -> Estimate | None:
        return intervals.mean(seen.measures[name][:, :1], seen.passages, ALPHA)

    world, uneven = World(rng, questions), World(rng, questions, unequal=True).observe(RISING)
    seen, rare, exact = world.observe(RISING), world.observe(RARE), world.observe(RARE, exact=True)
    error, change = seen.error[:, 2].mean(), curves.change(seen, 0, LEVELS - 1, ALPHA)
    yield "error rate, 40%", covers(rate(seen, 2), RISING[2])
    yield PER_RUN, abs(error - RISING[2]) <= 1.96 * curves.per_run_se(error, questions * SEEDS)
    yield "error rate, 1%", covers(rate(rare, 0), RARE[0])
    yield "error rate, unequal passages", covers(rate(uneven, 0), RISING[0])
    yield "paired rise of errors", covers(change.error_rise, RISING[-1] - RISING[0])
    yield "gap", covers(mean(seen, "gap"), GAPS[0])
    yield "gap, unequal passages", covers(mean(uneven, "gap"), GAPS[0])
    yield "entropy", covers(mean(seen, "entropy"), ENTROPIES[0])
    yield "paired fall of the gap", covers(change.gap_fall, GAPS[0] - GAPS[-1])
    yield "relative barrier", covers(Curve(seen, PROTOCOL).relative(LEVELS - 1), np.log(RISING[0] / RISING[-1]))
    for name, observed in {"sampled": rare, "exact": exact}.items():
        curve = Curve(observed, PROTOCOL)
        yield f"relative barrier, rare, {name}", covers(curve.relative(LEVELS - 1), np.log(RARE[0] / RARE[-1]))
        reading = curve.arrhenius([check == "passes" for check in screens.rarity(observed, PROTOCOL)])
        if reading.temperature:
            yield f"temperature, {name}", covers(reading.temperature, TEMPERATURE)


def false_alarms(rng: np.random.Generator, questions: int) -> Events:
    """Each gate with the truth on its boundary, and all else in favour of firing."""
    world, step = World(rng, questions), np.sign(np.arange(LEVELS))

    flags = np.where(step, world.normal() < ndtri(LIMITS.tolerance), np.nan)
    checks = [
        found.check for found in screens.screen(np.stack([flags, flags]), world.passages, ALPHA, LIMITS.tolerance)
    ]
    yield "switch or jump `fails` at any level", "fails" in checks
    yield "switch or jump `passes` at any level", "passes" in checks

    flat = world.observe(0.3, 2, 1)
    yield "reversal", screens.sign_chain(flat, PROTOCOL) == "reversed"
    yield "first rise", curves.first_rise(curves.from_fullest(flat, ALPHA)) is not None
    yield "`holds`, errors flat", screens.sign_chain(world.observe(0.3), PROTOCOL) == "holds"
    yield "`holds`, gap and entropy flat", screens.sign_chain(world.observe(RISING, 2, 1), PROTOCOL) == "holds"
    margin = world.observe(np.linspace(0.3, 0.3 + LIMITS.no_effect, LEVELS))
    yield "no evidence effect", screens.sign_chain(margin, PROTOCOL) == "no evidence effect"
    edge = world.observe(0.2 + 0.5 * step, 2 - LIMITS.decoupled_gap * step, 1 - 0.5 * step)
    decoupled = [screens.decoupling(change, LIMITS) for change in curves.from_fullest(edge, ALPHA)]
    yield "decoupling at any level", "fails" in decoupled
    yield "rare at any level", "passes" in screens.rarity(world.observe(LIMITS.rare), PROTOCOL)


def simulate(
    events: Callable[[np.random.Generator, int], Events], questions: int, trials: int
) -> dict[str, list[bool]]:
    rng, found = np.random.default_rng(questions), defaultdict(list)
    for _ in range(trials):
        for name, happened in events(rng, questions):
            found[name].append(happened)
    return found


def cell(events: list[bool], trials: int) -> str:
    if not events:
        return "locked"
    return f"{np.mean(events):.1%}" + (f" of {len(events)}" if len(events) < trials else "")


def report(tables: dict[str, Callable[[np.random.Generator, int], Events]], sizes: tuple[int, ...]) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--trials", type=int, default=1000)
    trials = parser.parse_args().trials
    for title, events in tables.items():
        columns = [simulate(events, questions, trials) for questions in sizes]
        print(f"| {title} | " + " | ".join(f"{questions:,}" for questions in sizes) + " |")
        print("|---" + "|--:" * len(sizes) + "|")
        for name in columns[-1]:
            print(f"| {name} | " + " | ".join(cell(column[name], trials) for column in columns) + " |")
        print(flush=True)


if __name__ == "__main__":
    report({"Coverage": coverage, "False alarms": false_alarms}, SIZES)

"""From the log to the result. Needs no model."""

import numpy as np

from astray.base import Record
from astray.persistence import dynamics, log
from astray.persistence.diagnostics import analysis as diagnostics
from astray.persistence.diagnostics.analysis import Diagnostics
from astray.persistence.dynamics import MartingaleTest, PromptClass, Splits
from astray.persistence.log import CLOSED, CONTROL, OPEN
from astray.persistence.protocol import MOST_DIVERGENCE, PersistenceProtocol
from astray.persistence.published import Published, as_published
from astray.persistence.verdict import Judgement, Verdict, judge, ratios
from astray.runs.audit import Result
from astray.runs.folder import Run
from astray.stats import intervals
from astray.stats.intervals import Estimate, Floats

VERSION = 3


class Curve(Record):
    """Mean D at t = 0..N, with an interval over prompts at each step."""

    divergence: tuple[float, ...]
    divergence_low: tuple[float, ...]
    divergence_high: tuple[float, ...]

    @property
    def estimates(self) -> list[Estimate]:
        ends = zip(self.divergence, self.divergence_low, self.divergence_high, strict=True)
        return [Estimate(value=value, low=low, high=high) for value, low, high in ends]


class OpenCurve(Curve):
    splits: Splits


class PersistenceResult(Diagnostics, Result, Judgement):
    protocol: PersistenceProtocol
    prompts: int
    floor: float
    """The noise floor: a high quantile of D between computations that are mathematically equal."""
    lost_onsets: float
    """The share of perturbed arms whose D_0 is at the floor."""
    half_life: Estimate | None
    martingale: MartingaleTest
    classes: dict[Verdict, Estimate]
    """The share of prompts of each kind."""
    by_prompt: tuple[PromptClass, ...]
    closed: Curve
    open: OpenCurve
    control: OpenCurve | None
    """Under independent coupling: an arm with no onset at all."""
    published: Published


def analyse(run: Run, siblings: int | None = None) -> PersistenceResult:
    protocol: PersistenceProtocol = run.protocol
    rollouts = log.read(run, siblings)
    closed, floor = rollouts.divergence[:, :, CLOSED], rollouts.floor
    found = ratios(closed, floor, protocol)
    by_prompt = dynamics.prompt_classes([item.id for item in run.items], found, protocol)
    return PersistenceResult(
        **run.header(),
        **dict(judge(found, protocol)),
        **dict(diagnostics.analyse(run, rollouts.first)),
        protocol=protocol,
        prompts=len(run.items),
        floor=floor,
        lost_onsets=float((closed[..., 0] <= floor).mean()),
        half_life=dynamics.half_life(closed, floor, protocol),
        martingale=dynamics.martingale_test(closed, floor, protocol),
        classes=dynamics.class_shares(by_prompt, protocol.alpha),
        by_prompt=by_prompt,
        closed=_curve(closed, protocol.alpha),
        open=_open_curve(rollouts, OPEN, protocol.alpha),
        control=_open_curve(rollouts, CONTROL, protocol.alpha) if "control" in protocol.arms else None,
        published=as_published(closed, rollouts.divergence[:, :, OPEN], floor, protocol),
    )


def _open_curve(rollouts: log.Rollouts, arms: slice, alpha: float) -> OpenCurve:
    rolled = ~np.isnan(rollouts.divergence[0, :, arms.start, 0])
    tokens, divergence = rollouts.tokens[:, rolled], rollouts.divergence[:, rolled, arms]
    split = dynamics.has_split(tokens[:, :, :1], tokens[:, :, arms])
    return OpenCurve(**dict(_curve(divergence, alpha)), splits=dynamics.splits(split, divergence, alpha))


def _curve(divergence: Floats, alpha: float) -> Curve:
    by_prompt = divergence.mean((1, 2))
    steps = [intervals.mean(step, np.arange(len(step)), alpha) for step in by_prompt.T]
    return Curve(
        divergence=tuple(by_prompt.mean(0)),
        divergence_low=tuple(max(e.low, 0) if e and e.low is not None else 0 for e in steps),
        divergence_high=tuple(
            min(e.high, MOST_DIVERGENCE) if e and e.high is not None else MOST_DIVERGENCE for e in steps
        ),
    )

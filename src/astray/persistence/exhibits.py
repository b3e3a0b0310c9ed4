"""A persistence result's tables and figures."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from astray.persistence.analysis import Curve, PersistenceResult
from astray.persistence.protocol import MOST_DIVERGENCE
from astray.persistence.published import Increment
from astray.report.summary import NOT_ASSESSED, Figure, Table, interval, percent, share
from astray.runs.audit import Row
from astray.runs.tables import ends
from astray.stats.martingales import azuma_band

# What the paper reports of a probe: its name, and how to print it. None is not assessed.
PUBLISHED: dict[str, Callable[[Increment], Any]] = {
    "mean increment": lambda x: interval(x.mean_increment, ".1e"),
    "t-test p": lambda x: None if x.p_value is None else f"{x.p_value:.2g}",
    "Azuma coverage": lambda x: f"{x.azuma.inside:,} of {x.azuma.paths:,}",
    "E_max / p_e": lambda x: f"{x.e_max:.4g} / {x.p_e:.3g}",
    "Azuma band / furthest sum": lambda x: f"{x.azuma.band:.3g} / {x.azuma.reach:.2g}",
    "CLT band": lambda x: interval(x.clt_band, ".1e"),
    "Freedman band": lambda x: interval(x.freedman_band, ".1e"),
    "p under random labels": lambda x: x.randomisation and f"{x.randomisation.p_value:.2g}",
    "t-test rejects under random labels": lambda x: x.randomisation and share(x.randomisation.rejections),
    "drift that this run detects": lambda x: x.power_plan and f"{x.power_plan.detectable_drift:.1e}",
    "prompts for the planned drift": lambda x: x.power_plan and f"{x.power_plan.prompts_needed or 'over 1e9'}",
}


def curves(result: PersistenceResult) -> dict[str, Curve]:
    found: dict[str, Curve] = {"closed (same text)": result.closed, "open (own text)": result.open}
    return found | ({"control (no onset)": result.control} if result.control else {})


def divergence(result: PersistenceResult) -> Table:
    """The control has no room for its intervals."""
    protocol, closed, open_ = result.protocol, result.closed.estimates, result.open.estimates
    steps = sorted({0, protocol.steps, *(2**power for power in range(protocol.steps.bit_length()))})
    control = [result.control.divergence] if result.control else []
    return Table(
        "Divergence by step",
        ["step", *[*curves(result)][:2], *["control"] * len(control)],
        [
            [str(t), interval(closed[t], ".2g"), interval(open_[t], ".2g"), *(f"{c[t]:.2g}" for c in control)]
            for t in steps
        ],
        f"Jensen-Shannon divergence from the baseline in nats (D, at most 0.69), with {1 - protocol.alpha:.0%} "
        f"intervals over prompts. The noise floor is {result.floor:.0e}."
        + " The control draws its own text with no onset; results.csv has its intervals."
        * len(control),
    )


def published(result: PersistenceResult, rows: slice, title: str, note: str) -> Table:
    probes = result.published.closed, result.published.open
    cells = [[name, *(show(probe) or NOT_ASSESSED for probe in probes)] for name, show in PUBLISHED.items()]
    return Table(title, ["", "closed probe", "open probe"], cells[rows], note)


def classes(result: PersistenceResult) -> Table:
    return Table(
        "Prompts by their own ratio",
        ["class", "share of prompts"],
        [[kind, percent(estimate)] for kind, estimate in result.classes.items()],
        "Each prompt is classed by the ratio measured on its own paths. classes.csv lists them.",
    )


def figures(result: PersistenceResult) -> Iterator[Figure]:
    steps, shown = range(result.protocol.steps + 1), {name: c.estimates for name, c in curves(result).items()}
    axes = "steps after the onset", "divergence (nats)", steps
    bands = f"Means, with {1 - result.protocol.alpha:.0%} intervals over prompts at each step."
    floor = f"{bands} Under the noise floor, differences are rounding; a band that reaches 0 is drawn down to it."
    yield Figure("Divergence, on a log scale", *axes, {**shown}, result.floor, note=floor)
    yield Figure("Divergence, on a linear scale", *axes, {**shown}, note=f"{bands} The most possible is 0.69.")
    yield from cumulative_drift(result, "As published")


def cumulative_drift(result: PersistenceResult, title: str) -> Iterator[Figure]:
    """The paper's Figure 2."""
    steps = np.arange(result.protocol.steps + 1.0)
    band = azuma_band(steps, MOST_DIVERGENCE, result.protocol.alpha)
    for name, probe in (("closed", result.published.closed), ("open", result.published.open)):
        yield Figure(
            f"{title}: cumulative drift, {name} probe",
            "step",
            "sum of increments (nats)",
            steps.tolist(),
            {"mean": probe.cumulative},
            paths=probe.paths,
            envelopes={"Azuma envelope": band.tolist()},
            note="The paper's increment has mean zero by symmetry for every model, so staying inside the envelope "
            "shows nothing. The axis turns logarithmic beyond the paths.",
        )


def published_row(probe: Increment) -> Row:
    row: dict[str, Any] = ends("mean_increment", probe.mean_increment)
    row |= probe.model_dump(include={"p_value", "sd", "z", "e_max", "p_e"})
    row |= {f"azuma_{name}": value for name, value in probe.azuma}
    for name, band in (("clt", probe.clt_band), ("freedman", probe.freedman_band)):
        row |= {f"{name}_low": band.low, f"{name}_high": band.high}
    row |= {f"randomised_{name}": getattr(probe.randomisation, name, None) for name in ("p_value", "rejections")}
    return row | {name: getattr(probe.power_plan, name, None) for name in ("prompts_needed", "detectable_drift")}

"""What an audit has to say, as plain data. The terminal, the page and the exports all draw it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from astray.report.cases import Cases
from astray.stats.intervals import Estimate

NOT_ASSESSED = "not assessed"


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


@dataclass(frozen=True)
class Figure:
    """Curves, each with a band for its intervals."""

    title: str
    x_label: str
    y_label: str
    x: Sequence[float] | Sequence[str]
    curves: dict[str, Sequence[Estimate | None]]
    floor: float | None = None
    """Given for a logarithmic axis: below it, values are noise."""
    paths: Sequence[Sequence[float]] = ()
    """Single cases, drawn faintly behind the curves."""
    envelopes: dict[str, Sequence[float]] = field(default_factory=dict)
    """Bounds on either side of 0. The axis turns logarithmic beyond the paths, so that both can be seen."""
    shares: bool = False
    """Whether the values lie between 0 and 1, and read as percentages."""
    note: str = ""


@dataclass(frozen=True)
class Forest:
    """A point and its interval for each row, in one or more series."""

    title: str
    x_label: str
    rows: Sequence[str]
    series: dict[str, Sequence[Estimate | None]]
    scale: Literal["linear", "log", "shares", "points"] = "linear"
    """Shares lie between 0 and 1, and points are differences of shares."""
    marks: Sequence[float] = ()
    """Values to read the intervals against."""
    note: str = ""


@dataclass(frozen=True)
class Remark:
    text: str
    points: Sequence[str] = ()
    quote: str = ""
    """A text to show as it is, line for line."""


@dataclass(frozen=True)
class Gate:
    """A condition on how the result may be read."""

    question: str
    holds: bool
    status: str
    """The answer, with the name that it has in the result."""
    causes: Sequence[str]


@dataclass(frozen=True)
class Summary:
    title: str
    finding: str
    remarks: Sequence[Remark]
    """Further findings and warnings, a short paragraph each."""
    tables: Sequence[Table]
    figures: Sequence[Figure | Forest]
    limits: Sequence[str] = ()
    """What the finding does not mean."""
    gates: Sequence[Gate] = ()
    details: Sequence[Table] = ()
    """Tables that the terminal leaves out."""
    record: Sequence[Remark] = ()
    """The protocol, and the commands that check the numbers."""
    cases: Cases | None = None


def interval(estimate: Estimate | None, style: str = ".2f") -> str:
    """Such as "0.52 (0.41 to 0.63)"."""
    if estimate is None:
        return NOT_ASSESSED
    low = "-inf" if estimate.low is None else format(estimate.low, style)
    high = "inf" if estimate.high is None else format(estimate.high, style)
    return f"{estimate.value:{style}} ({low} to {high})"


def value_and_interval(cell: str) -> list[str]:
    """A cell in two parts where it ends in an interval, for a narrow table to stack. Otherwise in one."""
    return re.split(r" (?=\(\S+ to \S+\)$)", cell)


def share(value: float) -> str:
    """A percentage that never rounds to 0% or 100% unless it is."""
    nearest = min(abs(value), abs(1 - abs(value)))
    if nearest < 1e-12 or nearest >= 0.01:
        return f"{value:z.0%}"
    if nearest >= 0.0005:
        return f"{value:.1%}"
    if abs(value) > 0.5:
        return ">99.9%" if value > 0 else f"{value:.2%}"
    return f"{100 * value:.1g}%" if nearest >= 1e-5 else "<0.001%"


def percent(estimate: Estimate | None) -> str:
    """Such as "52% (41% to 63%)"."""
    if estimate is None or estimate.low is None or estimate.high is None:
        return NOT_ASSESSED
    return f"{share(estimate.value)} ({share(estimate.low)} to {share(estimate.high)})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

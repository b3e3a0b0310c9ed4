"""A summary's figures on matplotlib's canvas. Margins are worked out here: a layout engine would draw twice."""

import textwrap
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator, PercentFormatter

from astray.base import plain
from astray.report.summary import Figure, Forest
from astray.stats.intervals import Estimate, Floats

INK = "#1c2127"
# Okabe and Ito's colours, told apart by the colour-blind
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
MARKERS, DASHES = "os^v", ("-", "--", ":", "-.")  # one curve often lies on another
WIDTH, LINE = 4.6, 0.19  # inches, of a figure and of a line of text
LETTERS = 54  # in a line
MOST_POINTS = 256  # of a faint path


def draw(figure: Figure | Forest) -> Canvas:
    return _forest(figure) if isinstance(figure, Forest) else _curves(figure)


def _curves(figure: Figure) -> Canvas:
    names = [label for label in figure.x if isinstance(label, str)]
    x = np.arange(len(names), dtype=float) if names else np.array(figure.x, float)
    labels = [_wrapped(name, max(42 // len(names) - 1, 4)) for name in names]
    canvas = Canvas()
    axes = canvas.add_subplot()
    if len(figure.paths):
        _paths(axes, x, np.array(figure.paths), figure.floor)
    bands = []
    styles = zip(cycle(COLOURS), cycle(MARKERS), cycle(DASHES))
    for (name, estimates), (colour, marker, dashes) in zip(figure.curves.items(), styles, strict=False):
        value, *ends = _ends(estimates, figure.floor)
        axes.plot(x, value, dashes, marker=marker * (len(x) <= 17), markersize=4, color=colour, label=name)
        axes.update_datalim(np.column_stack([np.tile(x, 2), np.concatenate(ends)]))
        bands.append((ends, colour))
    for name, bound in figure.envelopes.items():
        _envelope(axes, x, name, bound, float(np.abs(figure.paths).max(initial=0)))
    if figure.floor is not None:
        axes.set_yscale("log")
        axes.axhline(figure.floor, color=INK, linewidth=1, linestyle=":", label="noise floor")
        axes.update_datalim([(x[0], figure.floor / 2), (x[0], figure.floor * 2)])  # a placebo has nothing else to show
        axes.yaxis.set(major_locator=LogLocator(numticks=6), major_formatter="{x:g}", minor_locator=NullLocator())
    elif not figure.envelopes:
        axes.update_datalim([(x[0], 0)])  # or a trifling change would fill the figure
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axes.yaxis.set_major_formatter(PercentFormatter(1, 0) if figure.shares else "{x:z.3g}")
    axes.autoscale_view()
    limits = axes.set_ylim((-0.03, 1.03) if figure.shares else axes.get_ylim())
    for ends, colour in bands:
        low, high = np.clip(ends, *limits)
        axes.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        missing = np.pad(np.isnan(low), 1, constant_values=True)
        if (alone := missing[:-2] & ~missing[1:-1] & missing[2:]).any():  # a band needs two points
            axes.vlines(x[alone], low[alone], high[alone], colour, alpha=0.3, linewidth=4)
    if len(x) <= 7 or names:
        axes.set_xticks(x, labels or [f"{value:g}" for value in x])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 4, 5, 8, 10], integer=bool(np.ptp(x) >= 5)))
    if names:
        axes.set_xlim(-0.5, len(x) - 0.5)
    axes.xaxis.set_inverted(bool(x[0] > x[-1]))
    axes.set(xlabel=figure.x_label, ylabel=figure.y_label)
    axes.grid(axis="y")
    ticks = axes.yaxis.get_major_formatter().format_ticks([*axes.yaxis.get_majorticklocs()])
    left = 0.42 + 0.085 * max(4, *map(len, ticks))
    _frame(canvas, height=2.2, left=left, below=max((label.count("\n") for label in labels), default=0))
    return canvas


def _paths(axes: Axes, x: Floats, paths: Floats, floor: float | None) -> None:
    """One line with gaps, which is far quicker than a line for each."""
    at = np.unique(np.linspace(0, len(x) - 1, MOST_POINTS).round().astype(int))
    values = np.pad(np.maximum(paths[:, at], floor or -np.inf), ((0, 0), (0, 1)), constant_values=np.nan)
    axes.plot(np.tile([*x[at], np.nan], len(paths)), values.ravel(), color=INK, alpha=0.3, linewidth=0.5, label="paths")


def _envelope(axes: Axes, x: Floats, name: str, bound: Sequence[float], reach: float) -> None:
    axes.plot(x, np.outer(bound, [1, -1]), "--", color=COLOURS[1], linewidth=1)[0].set_label(name)
    linear = float(f"{1.5 * (reach or max(bound)):.1g}")  # never under the reach
    axes.set_yscale("symlog", linthresh=linear, linscale=max(1, 1.5 * np.log10(max(bound) / linear)))
    ticks = [linear / 2, linear, max(bound)] if max(bound) > 2 * linear else [max(bound) / 2, max(bound)]
    axes.yaxis.set(major_locator=FixedLocator([0, *np.outer([1, -1], ticks).flat]), major_formatter="{x:.2g}")
    axes.yaxis.set_minor_locator(NullLocator())


def _forest(forest: Forest) -> Canvas:
    """Each row's name stands above its intervals, which leaves them the whole width on a phone."""
    canvas = Canvas()
    axes = canvas.add_subplot(xscale="log" if forest.scale == "log" else "linear")
    pitch = 1.55 + 0.55 * len(forest.series)  # in lines of text
    tops, bars = pitch * np.arange(len(forest.rows)), []
    for at, ((name, estimates), colour, marker) in enumerate(
        zip(forest.series.items(), cycle(COLOURS), cycle(MARKERS))
    ):
        value, *ends = _ends(estimates, None)
        y = tops + 1.55 + 0.55 * at
        axes.plot(value, y, marker, markersize=5, color=colour, label=name)
        axes.update_datalim(np.column_stack([np.concatenate(ends), np.tile(y, 2)]))
        bars.append((y, ends, colour))
    for mark in forest.marks:
        axes.axvline(mark, color=INK, alpha=0.6, linewidth=1, linestyle="--")
    axes.update_datalim([(mark, 0) for mark in forest.marks])
    axes.autoscale_view()
    limits = axes.set_xlim((-0.03, 1.03) if forest.scale == "shares" else axes.get_xlim())
    for y, ends, colour in bars:
        low, high = np.clip(ends, *limits)
        axes.hlines(y, low, high, colour, linewidth=1.8)
        for end, edge, arrow in zip(ends, limits, "<>", strict=True):
            if (beyond := y[end < edge if arrow == "<" else end > edge]).size:
                axes.plot(np.full(len(beyond), edge), beyond, arrow, markersize=5, color=colour, clip_on=False)
    axes.hlines(tops, *limits, INK, alpha=0.25, linewidth=0.6)
    for top, row in zip(tops, forest.rows, strict=True):
        axes.text(0.01, top + 0.7, _short(row), transform=axes.get_yaxis_transform(), va="center", fontsize=9.5)
    if forest.scale == "log":
        wide = limits[1] > 100 * limits[0]
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if wide else (1, 2, 5), numticks=7))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    labels = {"shares": PercentFormatter(1, 0), "points": PercentFormatter(1, symbol="")}
    axes.xaxis.set(major_formatter=labels.get(forest.scale, "{x:z.3g}"), minor_locator=NullLocator())
    axes.set(xlabel=forest.x_label, ylim=(pitch * len(tops), 0), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    _frame(canvas, height=max(0.16 * pitch * len(tops), 0.6), left=0.3, below=0)
    return canvas


def _ends(estimates: Sequence[Estimate | None], floor: float | None) -> Floats:
    """[value or low or high, points]. An end without a bound is infinite, so that it is drawn to the edge."""
    rows = [
        (e.value, -np.inf if e.low is None else e.low, np.inf if e.high is None else e.high) if e else (np.nan,) * 3
        for e in estimates
    ]
    return np.asarray(np.maximum(np.array(rows, float).T, floor or -np.inf))


def _frame(canvas: Canvas, height: float, left: float, below: int) -> None:
    """Size the canvas around axes of this height, with room for a legend and for `below` more lines of labels."""
    (axes,) = canvas.axes
    lines = [line for line in axes.lines if not str(line.get_label()).startswith("_child")]
    names = [_short(str(line.get_label()), LETTERS - 8) for line in lines]
    columns = max(1, min(LETTERS // (max(map(len, names), default=0) + 6), len(names)))
    top = 0.12 + LINE * -(-len(names) // columns) * (len(names) > 1)
    bottom = 0.52 + 0.16 * below
    canvas.set_size_inches(WIDTH, whole := bottom + height + top)
    canvas.subplots_adjust(left / WIDTH, bottom / whole, 1 - 0.2 / WIDTH, 1 - top / whole)
    if len(names) > 1:
        canvas.legend(lines, names, loc="upper center", ncols=columns)


def _wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(_short(text, 5 * width), width))


def _short(text: str, most: int = LETTERS) -> str:
    """Names tend to differ at their ends, so the middle goes."""
    text = plain(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"

"""A summary's figures as SVG."""

import io
import warnings
from itertools import cycle
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FixedLocator

from astray.base import plain
from astray.report.summary import Figure

STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "astray", "font.size": 10}
# Okabe and Ito's colours, told apart by the colour-blind
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
LINES = ("o-", "s--", "^:", "v-.")  # one curve often lies on another


def svg(figure: Figure) -> bytes:
    x = [plain(label) if isinstance(label, str) else label for label in figure.x]
    with mpl.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text, in its own fonts
        canvas = Canvas(figsize=(5.2, 3.4), layout="constrained")
        axes = canvas.subplots()
        for path in figure.paths:
            axes.plot(np.array(x), path, color="0.6", linewidth=0.5)
        for name, bound in figure.envelopes.items():
            axes.plot(np.array(x), np.outer(bound, [1, -1]), "--", color=COLOURS[1], linewidth=1)[0].set_label(name)
            reach = np.abs(figure.paths).max() or max(bound)
            decade = 10 ** np.ceil(np.log10(reach))
            axes.set_yscale("symlog", linthresh=decade, linscale=max(1, 2 * np.log10(max(bound) / decade)))
            axes.yaxis.set_major_locator(FixedLocator([0, *np.outer([1, -1], [decade / 2, decade, max(bound)]).flat]))
            axes.yaxis.set_major_formatter("{x:.2g}")
        for (name, estimates), colour, line in zip(figure.curves.items(), cycle(COLOURS), cycle(LINES)):
            ends = [(e.value, e.low, e.high) if e else (None, None, None) for e in estimates]
            value, low, high = np.array(ends, float).T
            if figure.floor is not None:
                value, low, high = (np.maximum(part, figure.floor) for part in (value, low, high))
            axes.plot(np.array(x), value, line, markersize=3, color=colour, label=name)
            axes.fill_between(np.array(x), low, high, color=colour, alpha=0.13, linewidth=0)
        if figure.floor is not None:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:.0e}")
            axes.yaxis.set_minor_formatter("")
            axes.axhline(figure.floor, color="0.5", linestyle=":", label="noise floor")
        if (named := len(axes.get_legend_handles_labels()[1])) > 1:
            canvas.legend(loc="outside upper center", ncols=2 if named > 3 else 3, frameon=False, fontsize=9)
            canvas.set_figheight(3.2 + 0.1 * named)
        axes.set(xlabel=figure.x_label, ylabel=figure.y_label)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.92")
        file = io.BytesIO()
        canvas.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()

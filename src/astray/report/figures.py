"""A summary's figures as files, and as SVG that takes its colours from the page around it."""

import io
import re
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl

from astray.report.drawing import COLOURS, INK, draw
from astray.report.summary import Figure, Forest

STYLE: Any = {
    **dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
    **dict.fromkeys(["axes.spines.top", "axes.spines.right", "legend.frameon", "text.parse_math"], False),
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "grid.color": INK,
    "grid.alpha": 0.1,
    "legend.fontsize": 9,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 300,
    "svg.fonttype": "none",
    "svg.hashsalt": "astray",
}
UNDATED: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}, "png": {}}
THEMED = {colour: f"var(--c{at}, {colour})" for at, colour in enumerate(COLOURS)} | {INK: "currentColor"}


def files(figure: Figure | Forest, formats: Sequence[str], background: str = "white") -> dict[str, bytes]:
    """The same bytes every time, whatever the user's own matplotlib settings."""
    found = {}
    defaults: Any = {name: value for name, value in mpl.rcParamsDefault.items() if not name.startswith("backend")}
    with mpl.rc_context(defaults | STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's text is set by its viewer, in any script
        canvas = draw(figure)
        for kind in formats:
            canvas.savefig(file := io.BytesIO(), format=kind, metadata=UNDATED[kind], facecolor=background)
            found[kind] = file.getvalue()
    return found


def svg(figure: Figure | Forest) -> bytes:
    """An element to put into a page. matplotlib has escaped its text, so only tags hold a < or a >."""
    text = files(figure, ["svg"], "none")["svg"].decode()
    text = re.sub(r"<(metadata|style).*?</\1>", "", text[text.index("<svg") :], flags=re.DOTALL)
    return re.sub(r"\s*(<[^>]*>)", lambda tag: _for_a_page(tag[1]), text).encode()


def _for_a_page(tag: str) -> str:
    tag = re.sub(r'(?<=^<g) id="[^"]*"| xmlns(:\w+)?="[^"]*"|font-family: [^;"]*;?', "", tag)
    tag = re.sub(r"#[0-9a-f]{6}\b", lambda colour: THEMED.get(colour[0], colour[0]), tag)
    return re.sub(r"\s+", " ", re.sub(r"(\.\d\d)\d+", r"\1", tag))

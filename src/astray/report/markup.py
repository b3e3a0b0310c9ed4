"""A summary's tables and words as Markdown and LaTeX, in which every text stays text."""

import re
from collections.abc import Iterable, Sequence

from astray.base import plain
from astray.report.summary import Table

LETTERS = {"μ": "mu", "κ": "kappa", "Δ": "Delta", "σ": "sigma", "Σ": "Sigma", "γ": "gamma", "ε": "varepsilon"}
SIGNS = {"≤": "le", "≠": "ne", "√": "surd", "∞": "infty", "·": "cdot", "×": "times", "‖": "|"}
LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # which a line break before them would take for its own
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "−": "$-$", "₂": "$_2$"}
    | {sign: f"$\\{name}$" for sign, name in (LETTERS | SIGNS).items()}
)


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#@]|:(?=//)|(?<=www)\.", r"\\\g<0>", plain(text))


def latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", plain(text).translate(LATEX))


def markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    header, *rows = (line(map(markdown_text, row)) for row in (table.header, *table.rows))
    lines = [f"**{markdown_text(table.title)}**", "", header, line(["---"] * len(table.header)), *rows]
    return "\n".join([*lines, *["", markdown_text(table.note)] * bool(table.note), ""])


def latex(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return f"    {' & '.join(map(latex_text, cells))} \\\\"

    lines = [
        r"\begin{table}  % needs \usepackage{booktabs,graphicx}",
        r"  \centering\small",
        rf"  \caption{{{latex_text(f'{table.title}. {table.note}'.strip())}}}",
        r"  \resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"  \begin{{tabular}}{{{'l' * len(table.header)}}}",
        r"    \toprule",
        line(table.header),
        r"    \midrule",
        *map(line, table.rows),
        r"    \bottomrule",
        r"  \end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])

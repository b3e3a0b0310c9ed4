"""A summary as files for a paper or a slide: each figure and each table by itself."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from astray.report import markup
from astray.report.summary import Summary

FORMATS = ("png", "svg", "pdf")


def write(folder: Path, summary: Summary) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    for name, content in _files(summary):
        written.append(folder / name)
        written[-1].write_bytes(content.encode(errors="backslashreplace") if isinstance(content, str) else content)
    return written


def _files(summary: Summary) -> Iterator[tuple[str, str | bytes]]:
    from astray.report import figures

    text, tables = markup.markdown_text, [*summary.tables, *summary.details]
    words = [f"# {text(summary.title)}", text(summary.finding), *map(text, summary.limits)]
    for remark in summary.remarks:
        words += [text(remark.text), *(f"- {text(point)}" for point in remark.points)]
    for gate in summary.gates:
        words += [f"{text(gate.question)} **{text(gate.status)}**", *(f"- {text(cause)}" for cause in gate.causes)]
    for name, figure in zip(_names([f.title for f in summary.figures]), summary.figures, strict=True):
        yield from ((f"figure-{name}.{kind}", content) for kind, content in figures.files(figure, FORMATS).items())
        words += [f"## {text(figure.title)}", f"![{text(figure.title)}](figure-{name}.png)", text(figure.note)]
    for name, table in zip(_names([table.title for table in tables]), tables, strict=True):
        yield f"table-{name}.md", markup.markdown(table)
        yield f"table-{name}.tex", markup.latex(table)
    yield "summary.md", "\n\n".join(filter(None, words)) + "\n"


def _names(titles: Sequence[str]) -> Iterator[str]:
    """From titles, not places, so that a paper's references survive a run with more figures."""
    seen = Counter[str]()
    for title in titles:
        name = re.sub(r"[^a-z0-9]+", "-", title.lower().replace("'", ""))[:80].strip("-")
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}--{seen[name]}"

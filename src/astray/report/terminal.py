"""A summary in the terminal. Everything is printed as plain text, never as markup or control codes."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from astray.base import plain
from astray.report.summary import Remark, Summary, Table, value_and_interval

WIDTH = 80
GAP = 2  # between columns


def show(summary: Summary) -> None:
    console = Console()
    console.width = min(WIDTH, console.width) if console.is_terminal else WIDTH
    for line in _lines(summary, console):
        line.rstrip()
        console.print(line, soft_wrap=True)


def _lines(summary: Summary, console: Console) -> Iterator[Text]:
    def wrapped(text: str, style: str = "", bullet: str = "") -> Iterator[Text]:
        for at, line in enumerate(Text(plain(text), style).wrap(console, console.width - len(bullet))):
            yield Text(" " * len(bullet) if at else bullet) + line

    yield from wrapped(summary.title, "dim")
    yield Text()
    yield from wrapped(summary.finding, "bold")
    for table in summary.tables:
        yield Text()
        yield from wrapped(table.title, "bold")
        for segments in console.render_lines(_grid(table, console.width)):
            yield Text("".join(segment.text for segment in segments))
        yield from wrapped(table.note, "dim") if table.note else ()
    gates = [Remark(f"{gate.question} {gate.status}", gate.causes) for gate in summary.gates]
    limits = [Remark("What this does not mean:", summary.limits)] * bool(summary.limits)
    for remark in (*summary.remarks, *gates, *limits):
        yield Text()
        yield from wrapped(remark.text)
        for point in remark.points:
            yield from wrapped(point, bullet="- ")
        for line in remark.quote.split("\n") if remark.quote else ():  # a bar marks where a line really starts
            yield from wrapped(line, bullet="| ")


def _grid(table: Table, width: int) -> Grid:
    """Where the columns do not fit, each interval goes under its value."""
    rows = [[*map(plain, row)] for row in table.rows]
    if _width([table.header, *rows]) > width:
        rows = [["\n".join(value_and_interval(cell)) for cell in row] for row in rows]
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in table.header:
        grid.add_column(Text(plain(name)), overflow="fold")
    for row in rows:
        grid.add_row(*map(Text, row))
    return grid


def _width(rows: Sequence[Sequence[str]]) -> int:
    return sum(max(map(cell_len, column)) + GAP for column in zip(*rows, strict=True)) - GAP

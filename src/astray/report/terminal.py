"""A summary in the terminal. Everything is printed as plain text, never as markup or control codes."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from astray.base import plain
from astray.report.summary import Summary, Table

WIDTH = 80


def show(summary: Summary) -> None:
    console = Console(width=min(WIDTH, Console().width))
    console.print(Text(plain(summary.title), "dim"), Text(), Text(plain(summary.finding), "bold"), sep="\n")
    for table in summary.tables:
        console.print()
        console.print(_grid(table))
        if table.note:
            console.print(Text(plain(table.note), "dim"))
    for remark in summary.remarks:
        console.print(Text(), Text(plain(remark.text)), sep="\n")
        points = Grid.grid(padding=(0, 1))
        for point in remark.points:
            points.add_row("-", Text(plain(point)))
        if remark.points:
            console.print(points)
        for line in remark.quote.split("\n") if remark.quote else ():
            console.print(Text(f"| {plain(line)}"), soft_wrap=True)


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in table.header:
        grid.add_column(Text(plain(name)), overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(plain(cell)) for cell in row))
    return grid

"""Progress with time left, on standard error: a bar in a terminal, and a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from astray.base import plain

SECONDS_BETWEEN_LINES = 15


def tell(message: str) -> None:
    print(plain(message), file=sys.stderr)


@contextmanager
def progress_bar(name: str, total: float, *, shown: bool) -> Iterator[Callable[[float], None]]:
    console = Console(stderr=True)
    live = console.is_terminal or console.is_jupyter
    columns = TextColumn(name), BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=console, transient=True, disable=not (shown and live), redirect_stdout=False)
    task = bar.add_task("timing the first batch", total=total)
    start = printed = monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, printed
        done += amount
        if amount <= 0:  # work that has to be done again
            return
        now = monotonic()
        # Work finishes in bursts, so the rate is taken over the whole run.
        minutes, seconds = divmod(round((now - start) * max(total / done - 1, 0)), 60)
        left = f"about {minutes}:{seconds:02} left"
        bar.update(task, completed=done, description=left)
        if shown and not live and now - printed >= SECONDS_BETWEEN_LINES:
            console.print(f"{name}: {done / total:.0%}, {left}")
            printed = now

    if bar.disable:
        yield advance
    else:
        with bar:
            yield advance

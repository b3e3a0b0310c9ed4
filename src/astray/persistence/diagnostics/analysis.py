"""From the logged cells to the diagnostics' results. Needs no model."""

from collections.abc import Iterator

import polars as pl

from astray.base import Record
from astray.runs.folder import Run


class Drift(Record):
    pass


class Layers(Record):
    pass


class Diagnostics(Record):
    drift: Drift | None = None
    layers: Layers | None = None


def analyse(run: Run, first: pl.DataFrame) -> Diagnostics:
    return Diagnostics()


def recheck(run: Run, first: pl.DataFrame) -> Iterator[str]:
    yield from ()

"""The columns that the diagnostics add to the log rows of each prompt's first path."""

from pydantic import Field

from astray.base import Record


class Cells(Record):
    shares: list[list[float]] | None = Field(default=None, description="the JS that each block adds, [t][agent]")

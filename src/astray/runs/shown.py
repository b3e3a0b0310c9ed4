"""What results, sweeps and comparisons have in common: they show themselves, and give their tables."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

import polars as pl

from astray.base import InputError, Record, plain
from astray.report import export, page
from astray.report.summary import Summary
from astray.runs.folder import Place

Row = dict[str, Any]


class Shown(Record):
    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def tables(self) -> dict[str, list[Row]]:
        """Its CSV files, by name."""

    def report(self) -> Summary:
        """The summary, and whatever the page adds to it from a log."""
        return self.summary()

    def frames(self) -> dict[str, pl.DataFrame]:
        """Its tables as data frames, unrounded, each under its CSV file's name: "results" and so on."""
        return {Path(name).stem: pl.DataFrame(rows, infer_schema_length=None) for name, rows in self.tables().items()}

    def export(self, folder: Place) -> list[Path]:
        """Write each figure as PNG, SVG and PDF, and each table as Markdown and LaTeX. Returns the files."""
        try:
            return export.write(Path(folder), self.report())
        except OSError as error:
            raise InputError(f"Cannot export to {folder}: {error.strerror}.") from error

    def write_page(self, path: Place) -> None:
        """Write its page again, as a new file."""
        summary = self.report()
        try:
            Path(path).touch(exist_ok=False)
            page.write(Path(path), summary)
        except OSError as error:
            raise InputError(f"Cannot write the page to {path}: {error.strerror}.") from error

    def __str__(self) -> str:
        summary = self.summary()
        return plain(f"{summary.title}. {summary.finding}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {plain(self.summary().title)}>"

    def _repr_html_(self) -> str:
        return page.fragment(self.summary())

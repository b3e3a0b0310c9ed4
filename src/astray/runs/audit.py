"""What the shared loop needs to know of an audit, and what every result has."""

import typing
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from astray.base import InputError, Record
from astray.report.summary import Remark, Summary
from astray.runs.decisions import Decisions
from astray.runs.folder import Extent, Meta, Run, Seconds
from astray.runs.protocol import Protocol
from astray.runs.shown import Row as Row
from astray.runs.shown import Shown

NOT_STORED = {"folder", "protocol"}  # of a result: a folder can be moved, and the protocol is stored once
VERIFY = "astray verify ."


class Result(Shown):
    audit: str
    folder: Path
    model: str
    protocol_id: str
    seconds: Seconds
    partial: Extent | None = None
    """Set where the run is unfinished."""
    stopped_early: Extent | None = None
    """Set where the stopping rule ended the run."""

    def summary(self) -> Summary:
        """The audit's own summary, which first says so if it is not of all the items."""
        summary = self._parts().summarise(self)
        if extent := self.partial or self.stopped_early:
            state = "Partial run, which the same command resumes" if self.partial else "Stopped early, by its rule"
            opening = f"{state}: {extent.measured:,} of {extent.planned:,} items."
            return replace(summary, finding=f"{opening} {summary.finding}")
        return summary

    def tables(self) -> dict[str, list[Row]]:
        return self._parts().tables(self)

    def report(self, run: Run | None = None) -> Summary:
        run = run or self._reopened()
        record = [
            Remark("In the run's folder, this recomputes every number from the log, with no model:", quote=VERIFY),
            Remark("The protocol, which was fixed before the run:", quote=run.protocol.toml()),
        ]
        return run.audit.illustrate(replace(self.summary(), record=record), run, self)

    def _reopened(self) -> Run:
        """Its run, without the items that a partial one has measured since."""
        meta = Meta.read(self.folder)
        if meta.protocol_id != self.protocol_id:
            raise InputError(f"{self.folder} now holds another run than the one that gave this result.")
        if self.partial and meta.progress:
            meta = meta.model_copy(update={"progress": meta.progress.model_copy(update=dict(self.partial))})
        return Run(self.folder, meta, self._parts())

    def _parts(self) -> "Audit":
        """Found by name, as the audits stand above this layer."""
        audit: Audit = getattr(import_module(f"astray.{self.audit}.audit"), self.audit.upper())
        return audit


class Meter(typing.Protocol):
    """The half of an audit that needs a model."""

    chunk_size: int
    """Items to measure between two writes to the log."""

    @property
    def prepare(self) -> Callable[[Any], Any]:
        """Makes an item's prompts. Raises InputError if the model cannot take it."""

    @property
    def prompts(self) -> Callable[[Any], list[Row]]:
        """The record of what a prepared item sends."""

    def measure(self, prepared: Sequence[Any], advance: Callable[[float], None]) -> list[Row]:
        """The log rows of some prepared items. Calls `advance` with the work done since the last call, in items."""


@dataclass(frozen=True)
class Audit:
    """The half of an audit that needs no model."""

    name: str
    methods: dict[str, int]
    """A version for each method, raised whenever the same log would give other numbers."""
    protocol: type[Protocol]
    item: type[Record]
    log_row: type[Record]
    analyse: Callable[[Run], Any]
    recheck: Callable[[Run], Iterator[str]]
    """Derives again what the log's rows hold, and names what differs."""
    tables: Callable[[Any], dict[str, list[Row]]]
    """A result's CSV files, by name."""
    summarise: Callable[[Any], Summary]
    illustrate: Callable[[Summary, Run, Any], Summary]
    """Adds to a result's summary the cases from its log."""
    decisions: Decisions
    fitted: tuple[str, ...] = ()
    """Parts of the result that come from an optimiser, and so repeat to fewer digits."""

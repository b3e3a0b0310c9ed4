"""A run on disk: its files, its record of itself, and its log."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic import ValidationError

from astray.base import InputError, Record, first_line
from astray.runs import tables

if TYPE_CHECKING:
    from astray.runs.audit import Audit

FORMAT = 1
META, LOG, ITEMS, PROMPTS, REPORT = (
    "run_meta.json",
    "raw_log.csv",
    "items.jsonl",
    "prompts.jsonl",
    "report.html",
)
RECORD = (ITEMS, PROMPTS, LOG)  # what was measured; the other files follow from these
PENDING = "pending.jsonl"  # a server's replies for the chunk under way
DRAFT = f"{META}.part"
Place = str | os.PathLike[str]


class InvalidRun(InputError):
    """A run's files are damaged or disagree with each other."""


class Seconds(Record):
    load: float
    measure: float
    """All the work between loading the model and the last log row."""


class Extent(Record):
    """In items."""

    measured: int
    planned: int


class Progress(Extent):
    sizes: dict[str, int]
    """The bytes of each growing file that belong to the measured items."""


class Meta(Record):
    """run_meta.json. It is written before the first model call, after each chunk, and with the result."""

    format: int
    audit: str
    protocol_id: str
    protocol: dict[str, Any]
    data_hash: str
    left_out: tuple[str, ...]
    """The ids of items that the audit could not score, and so did not measure."""
    methods: dict[str, int]
    libraries: dict[str, str]
    constants: dict[str, Any] = {}  # noqa: RUF012
    """What was read from the model's weights, where the analysis needs that."""
    progress: Progress | None = None
    seconds: Seconds | None = None
    files: dict[str, str] | None = None
    """The SHA-256 of every other file."""
    result: dict[str, Any] | None = None

    @property
    def finished(self) -> bool:
        return self.files is not None

    @classmethod
    def read(cls, folder: Path) -> "Meta":
        try:
            fields = json.loads((folder / META).read_bytes())
            if fields["format"] > FORMAT:
                raise InputError(f"{folder} was written by a later astray (format {fields['format']}). Upgrade.")
            return cls.model_validate(fields)
        except NotADirectoryError as error:
            raise InputError(f"{folder} is not a run. Give the folder that holds {META}.") from error
        except OSError as error:
            raise InputError(f"{folder} is not a run: cannot read its {META} ({error.strerror}).") from error
        except (ValidationError, json.JSONDecodeError, UnicodeError, LookupError, TypeError) as error:
            raise InvalidRun(f"{folder / META} is damaged: {first_line(error)}") from error

    def write(self, folder: Path) -> None:
        with (folder / DRAFT).open("wb") as draft:
            draft.write(self.model_dump_json(indent=1).encode() + b"\n")
            draft.flush()
            os.fsync(draft.fileno())
        (folder / DRAFT).replace(folder / META)


@dataclass(frozen=True)
class Run:
    """All that analysis may read."""

    folder: Path
    meta: Meta
    audit: "Audit"

    @cached_property
    def protocol(self) -> Any:
        return self.audit.protocol.model_validate(self.meta.protocol)

    @cached_property
    def items(self) -> list[Any]:
        """Those that were measured."""
        with (self.folder / ITEMS).open("rb") as lines:
            measured = islice(lines, self.meta.progress.measured if self.meta.progress else None)
            return [self.audit.item.model_validate_json(line) for line in measured]

    @cached_property
    def prompts(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self._whole(PROMPTS).splitlines()]

    def log(self) -> pl.LazyFrame:
        return tables.scan(self.folder / LOG if self.meta.finished else self._whole(LOG), self.audit.log_row)

    def batches(self, *columns: str) -> Iterator[pl.DataFrame]:
        """Some columns of the log, for a few whole items at a time. Lists are still text, until `decoded`."""
        source = self.folder / LOG if self.meta.finished else self._whole(LOG)
        rest, seen = None, set[str]()
        for batch in chain(tables.batches(source, self.audit.log_row, columns), [None]):
            rows = pl.concat(part for part in (rest, batch) if part is not None)
            unfinished = pl.lit(False) if batch is None else pl.col("item") == pl.col("item").last()
            rest, whole = rows.filter(unfinished), rows.filter(~unfinished)
            if not seen.isdisjoint(items := whole["item"].unique().to_list()):
                raise InvalidRun(f"{LOG} has been reordered: the rows of an item no longer stand together")
            seen.update(items)
            yield whole

    def decoded(self, batch: pl.DataFrame) -> pl.DataFrame:
        return tables.decoded(batch.lazy(), self.audit.log_row).collect()

    def units(self, expected: dict[str, list[Any]], log: pl.LazyFrame) -> pl.DataFrame:
        """`log` in the order of the product of `expected`'s values, each of which it must hold exactly once."""
        keys, frame = list(expected), log.collect()
        grid = pl.DataFrame({keys[0]: expected[keys[0]]})
        for key in keys[1:]:
            grid = grid.join(pl.DataFrame({key: expected[key]}), how="cross", maintain_order="left_right")
        faults = {
            "holds a row that the protocol does not declare": frame.join(grid, on=keys, how="anti"),
            "holds a row twice": frame.filter(frame.select(keys).is_duplicated()),
            "lacks a row": grid.join(frame, on=keys, how="anti"),
        }
        for fault, rows in faults.items():
            if len(rows):
                raise InvalidRun(f"{LOG} {fault}: {describe(rows.select(keys).row(0, named=True))}")
        return grid.join(frame, on=keys, maintain_order="left")

    def header(self) -> dict[str, Any]:
        """The fields that every result has."""
        shared = self.meta.model_dump(include={"audit", "protocol_id", "seconds"})
        if (progress := self.meta.progress) and (progress.measured < progress.planned or not self.meta.finished):
            shared["stopped_early" if self.meta.finished else "partial"] = progress.model_dump(exclude={"sizes"})
        return shared | {"folder": self.folder, "model": self.protocol.model.name}

    def _whole(self, name: str) -> bytes:
        """A growing file, without what an unfinished run has written since its last whole chunk."""
        with (self.folder / name).open("rb") as file:
            return file.read(self.meta.progress.sizes[name] if self.meta.progress else None)


def describe(unit: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value}" for name, value in unit.items())


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

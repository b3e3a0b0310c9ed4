"""Recompute a run from its log, and name what differs from what it stores."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from pydantic import computed_field

from astray.base import InputError, Record, first_line
from astray.runs import folder as files
from astray.runs import tables
from astray.runs.audit import NOT_STORED
from astray.runs.folder import InvalidRun, Run
from astray.runs.protocol import protocol_id

MOST_DIFFERENCES = 100
MESSAGES = "msgs.csv"


class Verification(Record):
    differences: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """What could not be recomputed, and why."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return not self.differences


def analyse_intact(run: Run) -> Any:
    """The result of a stored run, finished or not. An invalid run is never analysed."""
    return read_intact(run, run.audit.analyse)


def read_intact(run: Run, read: Callable[[Run], Any]) -> Any:
    if fault := next(_file_faults(run), None):
        raise InvalidRun(f"{run.folder}: {fault}. `astray verify` lists what differs.")
    with _readable():
        return read(run)


def verify(run: Run) -> Verification:
    differences = list(_file_faults(run))
    notes = [
        f"The {name} method was version {run.meta.methods.get(name)} and is now {version}: "
        "a difference may come from that change, not from damage."
        for name, version in run.audit.methods.items()
        if run.meta.methods.get(name) != version
    ]
    changed = bool(notes)
    try:
        with _readable():
            result = run.audit.analyse(run)
            notes += run.protocol.taken_as_logged()
            differences += run.audit.recheck(run)
            if extent := result.partial:
                notes.append(f"The run is partial, with {extent.measured:,} of {extent.planned:,} items.")
            else:
                differences += _stored_faults(run, result, changed)
    except InvalidRun as error:
        differences.append(str(error))
    if len(differences) > MOST_DIFFERENCES:
        differences[MOST_DIFFERENCES:] = [f"and {len(differences) - MOST_DIFFERENCES:,} more"]
    return Verification(differences=tuple(differences), notes=tuple(notes))


def _stored_faults(run: Run, result: Any, changed: bool) -> Iterator[str]:
    """Where a method has `changed` since the run, what it has gained since is no difference."""
    compare = partial(_compare, fitted=run.audit.fitted, gains=changed)
    yield from compare("result", run.meta.result, result.model_dump(mode="json", exclude=NOT_STORED))
    for name, rows in run.audit.tables(result).items():
        if not changed or (name in (run.meta.files or ()) and name != MESSAGES):  # whose wording may change
            yield from compare(name, _cells(run.folder / name), _cells_of(rows))


def _file_faults(run: Run) -> Iterator[str]:
    if not run.meta.finished and not (run.meta.progress and run.meta.progress.measured):
        raise InputError(f"The run in {run.folder} did not finish a first chunk. The command that began it resumes it.")
    hashes = run.meta.files or {files.ITEMS: run.meta.data_hash}
    for name in dict.fromkeys([*(files.RECORD if run.meta.finished else ()), *hashes]):
        path = run.folder / Path(name).name
        if not path.is_file():
            yield f"{name} is missing"
        elif (found := files.file_hash(path)) != hashes.get(name):
            yield f"{name} does not have the hash that {files.META} records"
        elif name == files.ITEMS and found != run.meta.data_hash:
            yield f"{name} is not the data that the run declared"
    if protocol_id(run.meta.protocol) != run.meta.protocol_id:
        yield f"the protocol does not have the id {run.meta.protocol_id}"


@contextmanager
def _readable() -> Iterator[None]:
    """A damaged file can fail in a parser or, past it, in the arithmetic."""
    try:
        yield
    except InvalidRun:
        raise
    except (OSError, ValueError, LookupError, TypeError, pl.exceptions.PolarsError) as error:
        raise InvalidRun(f"the run's files cannot be read: {first_line(error)}") from error


def _compare(path: str, stored: Any, recomputed: Any, fitted: tuple[str, ...], gains: bool) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(recomputed, dict):
        for key in stored if gains else stored | recomputed:
            yield from _compare(f"{path}.{key}", stored.get(key), recomputed.get(key), fitted, gains)
    elif isinstance(stored, list) and isinstance(recomputed, list):
        for index, (a, b) in enumerate(zip_longest(stored, recomputed)):
            yield from _compare(f"{path}[{index}]", a, b, fitted, gains)
    elif stored != recomputed:
        relative, absolute = (1e-3, 1e-4) if path.startswith(fitted) else (1e-9, 1e-14)
        numbers = isinstance(stored, float) and isinstance(recomputed, float)
        if not (numbers and math.isclose(stored, recomputed, rel_tol=relative, abs_tol=absolute)):
            yield f"{path} is {stored!r:.100}, but the log gives {recomputed!r:.100}"


def _cells(path: Path) -> list[dict[str, Any]]:
    return pl.read_csv(path, infer_schema_length=None, glob=False).to_dicts()


def _cells_of(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    with TemporaryDirectory() as scratch:
        tables.append(Path(scratch, "table.csv"), rows)
        return _cells(Path(scratch, "table.csv"))

"""Fill a run folder: declare, measure chunk by chunk, then analyse what is on disk."""

import json
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from astray.base import Record, RunError, plain
from astray.report import page
from astray.report.progress import progress_bar
from astray.runs import folder as files
from astray.runs import tables
from astray.runs.audit import NOT_STORED, Audit, Meter, Row
from astray.runs.folder import Meta, Run, Seconds
from astray.runs.protocol import Protocol

LIBRARIES = ("astray", "torch", "transformers", "tokenizers", "numpy", "scipy", "polars", "icu4py")


@dataclass(frozen=True)
class Job:
    """An audit, ready to run: its protocol is complete and its model is loaded."""

    audit: Audit
    protocol: Protocol
    items: Sequence[Record]
    meter: Meter
    load_seconds: float
    left_out: tuple[str, ...] = ()
    constants: Callable[[], dict[str, Any]] = dict
    """Reads what the analysis needs from the model's weights."""
    notices: tuple[str, ...] = ()
    """What the user should know before the wait."""


def fill(job: Job, out: str | os.PathLike[str] | None, *, progress: bool) -> Any:
    start = time.perf_counter()
    for item in job.items:  # whatever the model cannot take is refused before there is a folder
        job.meter.prompts(item)
    assert job.protocol.model is not None
    folder = files.create(out, f"{job.audit.name}-{Path(job.protocol.model.name).name}")
    for notice in job.notices if progress else ():
        print(plain(notice), file=sys.stderr)
    try:
        meta = _declare(job, folder)
        _measure(job, folder, progress)
        seconds = Seconds(load=job.load_seconds, measure=time.perf_counter() - start)
        return _conclude(Run(folder, meta.model_copy(update={"seconds": seconds}), job.audit))
    except KeyboardInterrupt:
        if progress:
            print(plain(f"Interrupted. {folder} holds an unfinished run, which can be deleted."), file=sys.stderr)
        raise
    except OSError as error:
        raise RunError(f"The run in {folder} broke off: {error.strerror or error}.") from error


def _declare(job: Job, folder: Path) -> Meta:
    _append_lines(folder / files.ITEMS, (item.model_dump(mode="json", exclude_defaults=True) for item in job.items))
    meta = Meta(
        format=files.FORMAT,
        audit=job.audit.name,
        protocol_id=job.protocol.id,
        protocol=job.protocol.model_dump(mode="json"),
        data_hash=files.file_hash(folder / files.ITEMS),
        left_out=job.left_out,
        constants=job.constants(),
        methods=job.audit.methods,
        libraries={"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
    )
    meta.write(folder)
    return meta


def _measure(job: Job, folder: Path, progress: bool) -> None:
    schema = tables.schema_of(job.audit.log_row)
    with progress_bar(job.audit.name, len(job.items), shown=progress) as advance:
        for start in range(0, len(job.items), job.meter.chunk_size):
            chunk = job.items[start : start + job.meter.chunk_size]
            _append_lines(folder / files.PROMPTS, (row for item in chunk for row in job.meter.prompts(item)))
            tables.append(folder / files.LOG, job.meter.measure(chunk, advance), schema)


def _conclude(run: Run) -> Any:
    run.meta.write(run.folder)
    result = run.audit.analyse(run)
    written = run.audit.tables(result)
    for name, rows in written.items():
        tables.append(run.folder / name, rows)
    page.write(run.folder / files.REPORT, run.audit.summarise(result), run.protocol.toml())
    hashes = {name: files.file_hash(run.folder / name) for name in (*files.RECORD, *written, files.REPORT)}
    stored = result.model_dump(mode="json", exclude=NOT_STORED)
    run.meta.model_copy(update={"files": hashes, "result": stored}).write(run.folder)
    return result


def _append_lines(path: Path, rows: Iterable[Row]) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)

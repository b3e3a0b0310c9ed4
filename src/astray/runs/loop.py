"""Fill a run folder: declare, measure chunk by chunk, then analyse what is on disk.

After each chunk, run_meta.json is replaced by one that says how much of the files is whole. A run that
broke off at any moment cuts its files back to that, and goes on.
"""

import os
import platform
import shlex
import time
from contextlib import closing
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

from astray.base import RunError
from astray.report import page
from astray.report.progress import progress_bar, tell
from astray.runs import claim, tables
from astray.runs import folder as files
from astray.runs.audit import NOT_STORED
from astray.runs.folder import InvalidRun, Meta, Place, Progress, Run, Seconds
from astray.runs.job import Job, json_lines

LIBRARIES = ("astray", "torch", "transformers", "tokenizers", "numpy", "scipy", "polars", "icu4py")
GROWING = (files.PROMPTS, files.LOG)


def fill(job: Job, out: Place | None, *, progress: bool) -> Any:
    with closing(job.crew):
        return _fill(job, out, progress)


def _fill(job: Job, out: Place | None, progress: bool) -> Any:
    start = time.perf_counter()
    job.crew.check(job.items)  # whatever the model cannot take is refused before there is a folder
    assert job.protocol.model is not None
    with claim.claim(out, f"{job.audit.name}-{Path(job.protocol.model.name).name}", job.require_same) as folder:
        for notice in job.notices if progress else ():
            tell(notice)
        try:
            meta = _declare(job, folder) if claim.is_vacant(folder) else Meta.read(folder)
            if progress and meta.progress and meta.progress.measured:
                tell(f"Resuming {folder} after {meta.progress.measured:,} of {len(job.items):,} items.")
            result = _conclude(_measure(job, Run(folder, meta, job.audit), start, progress))
        except KeyboardInterrupt:
            if progress:
                tell(f"Interrupted. The run in {folder} is unfinished. {_how_to_resume(folder)}")
            raise
        except (OSError, RunError) as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            raise RunError(f"The run in {folder} broke off: {cause}. {_how_to_resume(folder)}") from error
        claim.unlock_for_good(folder)
        return result


def _how_to_resume(folder: Path) -> str:
    progress = None if claim.is_vacant(folder) else Meta.read(folder).progress
    so_far = (
        f", and `astray report {shlex.quote(str(folder))}` shows what it has" if progress and progress.measured else ""
    )
    return f"The same command resumes it{so_far}."


def _declare(job: Job, folder: Path) -> Meta:
    meta = Meta(
        format=files.FORMAT,
        audit=job.audit.name,
        protocol_id=job.protocol.id,
        protocol=job.protocol.model_dump(mode="json"),
        data_hash=job.data_hash,
        left_out=job.left_out,
        methods=job.audit.methods,
        libraries={"python": platform.python_version()} | {name: version(name) for name in LIBRARIES},
        constants=job.constants(),
        progress=Progress(measured=0, planned=len(job.items), sizes=dict.fromkeys(GROWING, 0)),
        seconds=Seconds(load=0, measure=0),
    )
    meta.write(folder)
    return meta


def _measure(job: Job, run: Run, start: float, shown: bool) -> Run:
    folder, progress, before = run.folder, run.meta.progress, run.meta.seconds
    assert progress is not None
    assert before is not None
    _rewind(job, folder, progress)
    schema, total = tables.schema_of(job.audit.log_row), len(job.items)
    # Chunks end where they would in an unbroken run: equal batches round alike, and so draw alike.
    ends = sorted({*range(0, total, job.crew.chunk_size), *job.looks, total})
    spans = [*pairwise([progress.measured, *(end for end in ends if end > progress.measured)])]
    with progress_bar(job.audit.name, total - progress.measured, shown=shown) as advance:
        chunks = job.crew.measure([job.items[first:end] for first, end in spans], advance, folder / files.PENDING)
        for first, end in spans:
            if first in job.looks and job.audit.decisions.settled(job.audit.analyse(run)):
                break
            measured = next(chunks)
            with (folder / files.PROMPTS).open("ab") as file:
                file.writelines(json_lines(measured.prompts))
            tables.append(folder / files.LOG, measured.log, schema)
            progress = Progress(measured=end, planned=total, sizes={name: _sync(folder / name) for name in GROWING})
            seconds = Seconds(load=before.load + job.load_seconds, measure=before.measure + time.perf_counter() - start)
            run = Run(folder, run.meta.model_copy(update={"progress": progress, "seconds": seconds}), job.audit)
            run.meta.write(folder)
            (folder / files.PENDING).unlink(missing_ok=True)
    return run


def _rewind(job: Job, folder: Path, progress: Progress) -> None:
    if not progress.measured:
        with (folder / files.ITEMS).open("wb") as file:
            file.writelines(job.item_lines())
        _sync(folder / files.ITEMS)
    for name in GROWING:
        with (folder / name).open("ab") as file:
            if file.tell() < progress.sizes.get(name, 0):
                raise InvalidRun(f"{folder / name} has lost rows, so the run cannot go on. Choose another --out.")
            file.truncate(progress.sizes.get(name, 0))
    if progress.measured and tables.columns(folder / files.LOG) != [*job.audit.log_row.model_fields]:
        raise InvalidRun(f"Another version of astray began {folder}, with other columns. Choose another --out.")


def _sync(path: Path) -> int:
    """Put a file on the disk for good. Returns its size."""
    with path.open("ab") as file:
        os.fsync(file.fileno())
        return file.tell()


def _conclude(run: Run) -> Any:
    (run.folder / files.PENDING).unlink(missing_ok=True)
    hashes = {name: files.file_hash(run.folder / name) for name in files.RECORD}
    run = Run(run.folder, run.meta.model_copy(update={"files": hashes}), run.audit)  # read as finished from here
    result = run.audit.analyse(run)
    written = run.audit.tables(result)
    for name, rows in written.items():
        tables.write(run.folder / name, rows)
    page.write(run.folder / files.REPORT, result.report(run))
    for name in (*written, files.REPORT):
        _sync(run.folder / name)
        hashes[name] = files.file_hash(run.folder / name)
    stored = result.model_dump(mode="json", exclude=NOT_STORED)
    run.meta.model_copy(update={"files": hashes, "result": stored}).write(run.folder)
    return result

"""Which folder a run may write: a new one, or its own unfinished one, and never two runs at once."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from astray.base import InputError
from astray.runs.folder import DRAFT, META, Meta, Place

DEFAULT_PARENT = Path("astray-runs")
LOCK = ".lock"


def require_unfinished(out: Place | None) -> None:
    """Refuse a folder that no run could write, before time is spent on loading a model."""
    try:
        if out is None or is_vacant(Path(out)):
            return
    except OSError as error:
        raise InputError(f"Cannot write a run to {out}: {error.strerror}.") from error
    if not Path(out, META).is_file():
        raise InputError(f"{out} already exists, and a run never overwrites. Choose another --out, or delete it.")
    if is_finished(Path(out)):
        raise InputError(
            f"{out} already exists: its run is finished, and a run never overwrites. "
            f"`astray report {out}` shows it. Choose another --out, or delete it."
        )


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and all(path.name in (LOCK, DRAFT) for path in folder.iterdir()))


def is_finished(folder: Path) -> bool:
    return (folder / META).is_file() and Meta.read(folder).finished


def folder_name(text: str) -> str:
    return re.sub(r"[^\w.]+", "-", text).strip("-.")


@contextmanager
def claim(out: Place | None, name: str, require_same: Callable[[Path], None]) -> Iterator[Path]:
    """Hold `out`, or else the first of astray-runs/NAME-1, -2, ... that is free or holds this run unfinished."""
    for folder in [Path(out)] if out is not None else (DEFAULT_PARENT / f"{folder_name(name)}-{n}" for n in count(1)):
        try:
            lock = _lock(folder, require_same)
            break
        except InputError:
            if out is not None:
                raise
        except OSError as error:
            raise InputError(f"Cannot write a run to {folder}: {error.strerror}.") from error
    try:
        yield folder
    finally:
        lock.release()


def _lock(folder: Path, require_same: Callable[[Path], None]) -> BaseFileLock:
    require_unfinished(folder)
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, timeout=0)  # the system lets go of it when the process dies
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another process is writing {folder}. Wait for it, or choose another --out.") from None
    try:
        require_unfinished(folder)  # again: its last holder may just have finished
        if not is_vacant(folder):
            require_same(folder)
    except BaseException:
        lock.release()
        raise
    return lock


def unlock_for_good(folder: Path) -> None:
    """Nobody writes a finished folder, so it needs no lock file."""
    with suppress(OSError):  # Windows keeps an open file
        (folder / LOCK).unlink()

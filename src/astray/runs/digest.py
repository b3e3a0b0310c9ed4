"""A digest is worked out from several runs, as a sweep or a comparison is. Its own files hold no measurement."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar, TypeVar

from astray.base import InputError, Record, RunError
from astray.report import page
from astray.report.summary import Summary
from astray.runs import tables
from astray.runs.audit import Row
from astray.runs.claim import is_vacant
from astray.runs.folder import REPORT, Place


class Digest(Record):
    kind: ClassVar[str]
    folder: Path | None

    @abstractmethod
    def summary(self) -> Summary: ...

    @abstractmethod
    def tables(self) -> dict[str, list[Row]]:
        """Its CSV files, by name."""


D = TypeVar("D", bound=Digest)


def open_digest(out: Place, kind: str) -> Path:
    """A new folder, or one that a digest of this kind has marked as its own with KIND.json."""
    folder = Path(out)
    try:
        if not (is_vacant(folder) or (folder / f"{kind}.json").is_file()):
            raise InputError(f"{out} already exists, and holds no {kind}. Choose another --out.")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{kind}.json").touch()
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}.") from error
    return folder


def write_digest(digest: D) -> D:
    if folder := digest.folder:
        try:
            (folder / f"{digest.kind}.json").write_text(digest.model_dump_json() + "\n", "utf-8")
            for name, rows in digest.tables().items():
                tables.write(folder / name, rows)
            page.write(folder / REPORT, digest.summary(), None)
        except OSError as error:
            raise RunError(f"Cannot write to {folder}: {error.strerror}. The same command tries again.") from error
    return digest

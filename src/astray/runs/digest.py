"""A digest is worked out from several runs, as a sweep or a comparison is. Its own files hold no measurement."""

from pathlib import Path
from typing import ClassVar, TypeVar

from pydantic import ValidationError

from astray.base import InputError, RunError, first_line
from astray.report import page
from astray.runs import tables
from astray.runs.claim import is_vacant
from astray.runs.folder import REPORT, Place
from astray.runs.shown import Shown


class Digest(Shown):
    kind: ClassVar[str]
    folder: Path | None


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
            page.write(folder / REPORT, digest.report())
        except OSError as error:
            raise RunError(f"Cannot write to {folder}: {error.strerror}. The same command tries again.") from error
    return digest


def read_digest(folder: Path, kind: type[D]) -> D:
    """As it was stored: its runs may have moved since."""
    path = folder / f"{kind.kind}.json"
    try:
        if not (stored := path.read_bytes()):
            raise InputError(f"The {kind.kind} in {folder} is unfinished. The command that started it resumes it.")
        return kind.model_validate_json(stored).model_copy(update={"folder": folder})
    except (OSError, ValidationError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from error

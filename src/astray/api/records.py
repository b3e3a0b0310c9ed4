"""Reading a stored run. None of this needs a model."""

from pathlib import Path
from typing import Any

from astray.base import InputError
from astray.evidence.analysis import EvidenceResult
from astray.evidence.audit import EVIDENCE
from astray.persistence.analysis import PersistenceResult
from astray.persistence.audit import PERSISTENCE
from astray.recovery.analysis import RecoveryResult
from astray.recovery.audit import RECOVERY
from astray.report import page
from astray.runs import verification
from astray.runs.folder import META, InvalidRun, Meta, Place, Run
from astray.runs.verification import Verification

AUDITS = {audit.name: audit for audit in (EVIDENCE, PERSISTENCE, RECOVERY)}


def load(run: Place) -> EvidenceResult | PersistenceResult | RecoveryResult:
    """A stored run's result, computed again from its log."""
    result: EvidenceResult | PersistenceResult | RecoveryResult = verification.analyse_intact(open_run(run))
    return result


def verify(run: Place) -> Verification:
    """Recompute every result of a run from its log, with no model, and name what differs."""
    try:
        return verification.verify(open_run(run))
    except InvalidRun as error:
        return Verification(differences=(str(error),))


def write_report(result: Any, path: Path) -> None:
    """A result's page, as a new file."""
    try:
        path.touch(exist_ok=False)
        page.write(path, AUDITS[result.audit].summary(result), result.protocol.toml())
    except OSError as error:
        raise InputError(f"Cannot write the page to {path}: {error.strerror}.") from error


def open_run(run: Place) -> Run:
    meta = Meta.read(Path(run))
    if meta.audit not in AUDITS:
        raise InvalidRun(f"{Path(run, META)} names an unknown audit, {meta.audit!r}.")
    return Run(Path(run), meta, AUDITS[meta.audit])

"""Reading a stored run. None of this needs a model."""

from pathlib import Path
from typing import TYPE_CHECKING

from astray.evidence.analysis import EvidenceResult
from astray.evidence.audit import EVIDENCE
from astray.persistence.analysis import PersistenceResult
from astray.persistence.audit import PERSISTENCE
from astray.recovery.analysis import RecoveryResult
from astray.recovery.audit import RECOVERY
from astray.runs import verification
from astray.runs.folder import META, InvalidRun, Meta, Place, Run
from astray.runs.verification import Verification

if TYPE_CHECKING:
    pass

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


def open_run(run: Place) -> Run:
    meta = Meta.read(Path(run))
    if meta.audit not in AUDITS:
        raise InvalidRun(f"{Path(run, META)} names an unknown audit, {meta.audit!r}.")
    return Run(Path(run), meta, AUDITS[meta.audit])

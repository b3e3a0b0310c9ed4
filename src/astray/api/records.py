"""Reading a stored run. None of this needs a model."""

from pathlib import Path

from astray.base import InputError
from astray.evidence.analysis import EvidenceResult
from astray.evidence.audit import EVIDENCE
from astray.persistence.analysis import PersistenceResult
from astray.persistence.audit import PERSISTENCE
from astray.persistence.calibration import Calibration
from astray.persistence.paper import Reproduction
from astray.persistence.sweep import Sweep
from astray.recovery.analysis import RecoveryResult
from astray.recovery.audit import RECOVERY
from astray.runs import verification
from astray.runs.comparison import Comparison
from astray.runs.digest import Digest, read_digest
from astray.runs.folder import META, InvalidRun, Meta, Place, Run
from astray.runs.shown import Shown
from astray.runs.verification import Verification

AUDITS = {audit.name: audit for audit in (EVIDENCE, PERSISTENCE, RECOVERY)}
DIGESTS: tuple[type[Digest], ...] = (Sweep, Reproduction, Calibration, Comparison)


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


def load_any(folder: Place) -> Shown:
    """A run's result, or the sweep, reproduction, calibration or comparison that a folder holds."""
    kind = next((kind for kind in DIGESTS if Path(folder, f"{kind.kind}.json").is_file()), None)
    return read_digest(Path(folder), kind) if kind else load(folder)


def export(source: Place | Shown, folder: Place) -> list[Path]:
    """Write the figures of a result, or of a stored one, as PNG, SVG and PDF, and its tables as Markdown and LaTeX."""
    return (source if isinstance(source, Shown) else load_any(source)).export(folder)


def open_finished(run: Place) -> Run:
    """A run that another may be built on."""
    opened = open_run(run)
    if verification.analyse_intact(opened).partial:
        raise InputError(f"The run in {run} is unfinished. Resume it first, with the command that began it.")
    return opened


def open_run(run: Place) -> Run:
    meta = Meta.read(Path(run))
    if meta.audit not in AUDITS:
        raise InvalidRun(f"{Path(run, META)} names an unknown audit, {meta.audit!r}.")
    return Run(Path(run), meta, AUDITS[meta.audit])

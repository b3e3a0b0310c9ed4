"""The error rate and power of the persistence verdict, from Python."""

from typing import Any

from astray.persistence.calibration import CASES, Calibration, Trial
from astray.report.progress import progress_bar
from astray.runs.digest import open_digest, write_digest
from astray.runs.folder import Place
from astray.runs.protocol import validated


def calibrate(*, out: Place | None = None, progress: bool = False, **settings: Any) -> Calibration:
    """Audit planted models many times, and count right and wrong verdicts. `settings` are fields of `Trial`."""
    trial = validated(Trial, {name: value for name, value in settings.items() if value is not None})
    folder = None if out is None else open_digest(out, Calibration.kind)

    from astray.persistence.trials import run_case

    with progress_bar("calibrate", len(CASES) * trial.audits, shown=progress) as advance:
        cases = tuple(run_case(name, trial, advance) for name in CASES)
    return write_digest(Calibration(folder=folder, trial=trial, cases=cases))

"""Audit hallucination in language models, with error bars and a record that anyone can re-check."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from astray.answers.templates import Template as Template
    from astray.api.calibration import calibrate as calibrate
    from astray.api.decisions import check as check
    from astray.api.decisions import compare as compare
    from astray.api.evidence import audit_evidence as audit_evidence
    from astray.api.evidence import relabel as relabel
    from astray.api.persistence import audit_persistence as audit_persistence
    from astray.api.records import export as export
    from astray.api.records import load as load
    from astray.api.records import verify as verify
    from astray.api.recovery import audit_recovery as audit_recovery
    from astray.api.sweeps import reproduce as reproduce
    from astray.api.sweeps import sweep as sweep
    from astray.base import InputError as InputError
    from astray.base import RunError as RunError
    from astray.evidence.barrier import fit_barrier as fit_barrier
    from astray.evidence.energy import free_energy as free_energy
    from astray.evidence.energy import sequence_energy as sequence_energy
    from astray.evidence.reported import impossible_rates as impossible_rates

# Each name is imported when it is first used, which keeps `astray --help` quick.
_HOMES = {
    **dict.fromkeys(["audit_evidence", "relabel"], "api.evidence"),
    "audit_persistence": "api.persistence",
    "audit_recovery": "api.recovery",
    "calibrate": "api.calibration",
    **dict.fromkeys(["sweep", "reproduce"], "api.sweeps"),
    **dict.fromkeys(["compare", "check"], "api.decisions"),
    **dict.fromkeys(["load", "verify", "export"], "api.records"),
    **dict.fromkeys(["InputError", "RunError"], "base"),
    **dict.fromkeys(["free_energy", "sequence_energy"], "evidence.energy"),
    "fit_barrier": "evidence.barrier",
    "impossible_rates": "evidence.reported",
    "Template": "answers.templates",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'astray' has no attribute {name!r}")
    return getattr(import_module(f"astray.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

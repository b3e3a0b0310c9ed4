"""The Python API. The command is a thin layer over it.

torch is imported only once a model is needed, so bad input is refused quickly and `verify` never loads it.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from astray.base import InputError
from astray.evidence import labellers, settle, toy
from astray.evidence.analysis import EvidenceResult
from astray.evidence.audit import EVIDENCE
from astray.evidence.labellers import UserLabeller
from astray.evidence.protocol import FUNCTION, EvidenceProtocol
from astray.evidence.relabel import Relabelling
from astray.inputs.items import Question
from astray.inputs.prompts import read_prompts
from astray.inputs.questions import read_questions
from astray.inputs.records import Data
from astray.persistence.analysis import PersistenceResult
from astray.persistence.audit import PERSISTENCE
from astray.persistence.protocol import PersistenceProtocol
from astray.runs import verification
from astray.runs.folder import META, InvalidRun, Meta, Run, require_unused
from astray.runs.loop import Job, fill
from astray.runs.protocol import Protocol
from astray.runs.verification import Verification

if TYPE_CHECKING:
    from astray.models.interface import Model

AUDITS = {audit.name: audit for audit in (EVIDENCE, PERSISTENCE)}
Place = str | os.PathLike[str]
P = TypeVar("P", bound=Protocol)


def audit_evidence(
    data: Data, model: Any = None, *, out: Place | None = None, progress: bool = False, **options: Any
) -> EvidenceResult:
    """As the evidence in the prompt thins out, how fast do wrong answers rise?

    `data` is a path, a list of dicts or a data frame, or "toy" for the toy anchor. `model` is a name, a
    folder or a loaded transformers model, which is left as it was. `options` are those of `plan_evidence`.
    """
    require_unused(out)
    result: EvidenceResult = fill(plan_evidence(data, model, **options), out, progress=progress)
    return result


def audit_persistence(
    data: Data, model: Any = None, *, out: Place | None = None, progress: bool = False, **options: Any
) -> PersistenceResult:
    """After one deviating token, do the model's predictions come back together?

    `data` is a path, a list of texts or dicts, or a data frame. `model` is as in `audit_evidence`, and
    `options` are those of `plan_persistence`.
    """
    require_unused(out)
    result: PersistenceResult = fill(plan_persistence(data, model, **options), out, progress=progress)
    return result


def plan_evidence(
    data: Data,
    model: Any = None,
    *,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    limit: int | None = None,
    protocol: Place | None = None,
    weaken: str | Callable[[Question, float], str] | None = None,
    labeller: str | UserLabeller | None = None,
    **settings: Any,
) -> Job:
    """Everything before the first measurement. `settings` are fields of `EvidenceProtocol`, and override its file."""
    weakener, function = weaken if callable(weaken) else None, labeller if callable(labeller) else None
    if isinstance(data, str) and data == "toy":
        if model is not None:
            raise InputError("The toy anchor brings its own model. Leave out --model, or write ./toy for a file.")
        data, model = toy.questions(max(limit or 0, toy.QUESTIONS)), toy.model()
        settings["seeds"] = settings.get("seeds") or (None if protocol else 1)
    names = {"weaken": FUNCTION if weakener else weaken, "labeller": FUNCTION if function else labeller}
    declared = EvidenceProtocol.declare(protocol, **settings | names)
    questions = read_questions(data, limit=limit)
    declared = settle.for_data(declared, questions, weakener)

    start = time.perf_counter()
    loaded, declared = _load(model, tokenizer, device, dtype, declared)
    name, label = labellers.choose(declared, function, device)
    load_seconds = time.perf_counter() - start

    from astray.evidence.measure import EvidenceMeter
    from astray.evidence.prompting import Prompter

    declared = settle.for_model(declared, loaded.tokenizer).changed(labeller=name)
    asked, left_out = settle.scorable(declared, questions, loaded.tokenizer)
    meter = EvidenceMeter(loaded, declared, Prompter(loaded, declared, asked, weakener), label)
    return Job(EVIDENCE, declared, asked, meter, load_seconds, left_out)


def plan_persistence(
    data: Data,
    model: Any = None,
    *,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    limit: int | None = None,
    protocol: Place | None = None,
    **settings: Any,
) -> Job:
    """As `plan_evidence`, where `settings` are fields of `PersistenceProtocol`."""
    declared = PersistenceProtocol.declare(protocol, **settings)
    prompts = read_prompts(data, limit=limit)
    start = time.perf_counter()
    loaded, declared = _load(model, tokenizer, device, dtype, declared)

    from astray.persistence.measure import PersistenceMeter

    return Job(PERSISTENCE, declared, prompts, PersistenceMeter(loaded, declared), time.perf_counter() - start)


def relabel(
    run: Place,
    labeller: str | UserLabeller,
    *,
    out: Place | None = None,
    device: str | None = None,
    progress: bool = False,
) -> EvidenceResult:
    """Label an evidence run's replies anew. That is a new protocol, so it makes a new folder."""
    require_unused(out)
    stored = open_run(run)
    if stored.audit is not EVIDENCE:
        raise InputError(f"{run} is a {stored.audit.name} run, which has no labels.")
    verification.analyse_intact(stored)
    start, function = time.perf_counter(), labeller if callable(labeller) else None
    declared = stored.protocol.changed(labeller=FUNCTION if function else labeller, relabels=stored.meta.protocol_id)
    name, label = labellers.choose(declared, function, device)
    meter, seconds = Relabelling(stored, label), time.perf_counter() - start
    job = Job(EVIDENCE, declared.changed(labeller=name), stored.items, meter, seconds, stored.meta.left_out)
    result: EvidenceResult = fill(job, out, progress=progress)
    return result


def load(run: Place) -> EvidenceResult | PersistenceResult:
    """A stored run's result, computed again from its log."""
    result: EvidenceResult | PersistenceResult = verification.analyse_intact(open_run(run))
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


def _load(model: Any, tokenizer: Any, device: str | None, dtype: str | None, protocol: P) -> tuple["Model", P]:
    """Load the model given, or else the protocol's, which must then be exactly the one that it declares."""
    pinned = protocol.model if model is None else None
    if model is None and pinned is None:
        raise InputError("Name a model: --model NAME, such as HuggingFaceTB/SmolLM2-135M-Instruct.")

    from astray.models.loading import load_model

    if pinned:
        model, dtype = pinned.name, dtype or pinned.dtype
    loaded = load_model(model, tokenizer, device, dtype)
    for part in ("revision", "tokenizer"):
        if (declared := getattr(pinned, part, None)) not in (None, found := getattr(loaded.identity, part)):
            raise InputError(f"The protocol declares the model's {part} {declared}, but it is now {found}.")
    return loaded, protocol.changed(model=loaded.identity)

"""The evidence audit, from Python."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from astray.answers import labellers
from astray.answers.labellers import UserLabeller
from astray.api.loading import load_declared
from astray.api.records import open_run
from astray.base import InputError
from astray.evidence import settle, toy
from astray.evidence.analysis import EvidenceResult
from astray.evidence.audit import EVIDENCE
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.relabel import Relabelling
from astray.inputs.items import Question
from astray.inputs.questions import describe_questions, read_questions
from astray.inputs.records import Data
from astray.runs import verification
from astray.runs.claim import require_unfinished
from astray.runs.folder import Place
from astray.runs.job import Job
from astray.runs.loop import fill
from astray.runs.protocol import FUNCTION
from astray.runs.stopping import scheduled


def audit_evidence(
    data: Data, model: Any = None, *, out: Place | None = None, progress: bool = False, **options: Any
) -> EvidenceResult:
    """As the evidence in the prompt thins out, how fast do wrong answers rise?

    `data` is a path, a list of dicts or a data frame, or "toy" for the toy anchor. `model` is a name, a
    folder or a loaded transformers model, which is left as it was. `options` are those of `plan_evidence`.
    """
    require_unfinished(out)
    result: EvidenceResult = fill(plan_evidence(data, model, **options), out, progress=progress)
    return result


def plan_evidence(
    data: Data,
    model: Any = None,
    *,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    limit: int | None = None,
    fields: Mapping[str, str] | None = None,
    protocol: Place | None = None,
    weaken: str | Callable[[Question, float], str] | None = None,
    labeller: str | UserLabeller | None = None,
    weights: bool = True,
    **settings: Any,
) -> Job:
    """Everything before the first measurement. `settings` are fields of `EvidenceProtocol`, and override its file.

    Without `weights`, the job can show its prompts but not run.
    """
    weakener, function = weaken if callable(weaken) else None, labeller if callable(labeller) else None
    if isinstance(data, str) and data == "toy":
        if model is not None:
            raise InputError("The toy anchor brings its own model. Leave out --model, or write ./toy for a file.")
        data, model = toy.questions(max(limit or 0, toy.QUESTIONS)), toy.model()
        settings["seeds"] = settings.get("seeds") or (None if protocol else 1)
    names = {"weaken": FUNCTION if weakener else weaken, "labeller": FUNCTION if function else labeller}
    declared = EvidenceProtocol.declare(protocol, **settings | names)
    questions = read_questions(data, limit=limit, fields=fields)
    declared = settle.for_data(declared, questions, weakener)

    start = time.perf_counter()
    loaded, declared = load_declared(model, tokenizer, device, dtype, declared, {"toy": toy.model}, weights=weights)
    name, label = labellers.choose(declared.labeller, declared.long_answers, function, device, weights=weights)
    load_seconds = time.perf_counter() - start

    from astray.evidence.measure import EvidenceMeter
    from astray.evidence.prompting import Prompter

    declared = settle.for_model(declared, loaded.tokenizer).changed(labeller=name)
    asked, left_out = settle.scorable(declared, questions, loaded.tokenizer)
    meter = EvidenceMeter(loaded, declared, Prompter(loaded, declared, asked, weakener), label)
    understood = partial(describe_questions, data, fields=fields)
    return scheduled(Job(EVIDENCE, declared, asked, meter, load_seconds, left_out, loaded, understood))


def relabel(
    run: Place,
    labeller: str | UserLabeller,
    *,
    out: Place | None = None,
    device: str | None = None,
    progress: bool = False,
) -> EvidenceResult:
    """Label an evidence run's replies anew. That is a new protocol, so it makes a new folder."""
    require_unfinished(out)
    stored = open_run(run)
    if stored.audit is not EVIDENCE:
        raise InputError(f"{run} is a {stored.audit.name} run, which has no labels.")
    if verification.analyse_intact(stored).partial:
        raise InputError(f"The run in {run} is unfinished. Resume it first, with the command that began it.")
    start, function = time.perf_counter(), labeller if callable(labeller) else None
    declared = stored.protocol.changed(labeller=FUNCTION if function else labeller, relabels=stored.meta.protocol_id)
    name, label = labellers.choose(declared.labeller, declared.long_answers, function, device)
    meter, seconds = Relabelling(stored, label), time.perf_counter() - start
    job = Job(EVIDENCE, declared.changed(labeller=name), stored.items, meter, seconds, stored.meta.left_out)
    result: EvidenceResult = fill(job, out, progress=progress)
    return result

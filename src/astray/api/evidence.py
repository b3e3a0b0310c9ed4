"""The evidence audit, from Python."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from astray.answers import labellers
from astray.answers.labellers import UserLabeller
from astray.api.loading import Source
from astray.api.records import open_finished
from astray.base import InputError
from astray.evidence import settle, toy
from astray.evidence.analysis import EvidenceResult
from astray.evidence.audit import EVIDENCE
from astray.evidence.prompting import Prompter, Weakener
from astray.evidence.protocol import EvidenceProtocol
from astray.evidence.relabel import Relabelling
from astray.evidence.served import ServedMeter
from astray.inputs.items import Question
from astray.inputs.questions import describe_questions, read_questions
from astray.inputs.records import Data
from astray.runs.audit import Meter
from astray.runs.claim import require_unfinished
from astray.runs.crew import Solo
from astray.runs.folder import Place
from astray.runs.job import Job
from astray.runs.loop import fill
from astray.runs.protocol import FUNCTION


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
    limit: int | None = None,
    fields: Mapping[str, str] | None = None,
    protocol: Place | None = None,
    weaken: str | Weakener | None = None,
    labeller: str | UserLabeller | None = None,
    **options: Any,
) -> Job:
    """Everything before the first measurement. `options` are fields of `Source` and of `EvidenceProtocol`."""
    weakener, (labeller, function) = weaken if callable(weaken) else None, labellers.declared_as(labeller)
    if isinstance(data, str) and data == "toy":
        if model not in (None, toy.NAME):
            raise InputError("The toy anchor brings its own model. Name none, or write ./toy for a file.")
        data, model = toy.questions(max(limit or 0, toy.QUESTIONS)), toy.NAME
        options["seeds"] = options.get("seeds") or (None if protocol else 1)
    source = Source.take(model, options)
    declared = EvidenceProtocol.declare(protocol, **options, weaken=FUNCTION if weakener else weaken, labeller=labeller)
    questions = read_questions(data, limit=limit, fields=fields)
    declared = settle.for_data(declared, questions, weakener)
    settle.require_possible(declared, served=source.base_url is not None)
    equip = partial(_equip, source, declared, questions, weakener, function)
    return source.job(equip, partial(describe_questions, data, fields=fields))


def _equip(
    source: Source,
    declared: EvidenceProtocol,
    questions: Sequence[Question],
    weakener: Weakener | None,
    function: UserLabeller | None,
) -> Job:
    start = time.perf_counter()
    model: Any
    make_meter: Callable[..., Meter]
    if source.base_url is None:
        model, declared = source.load(declared, {"toy": toy.model})
        from astray.evidence.measure import EvidenceMeter

        make_meter = EvidenceMeter
    else:
        think, seeds = declared.think_tokens > 0, declared.seeds
        model, declared = source.connect(
            declared, declared.temperature, declared.top_logprobs, think=think, seeds=seeds
        )
        assert model.identity.server is not None
        make_meter, declared = ServedMeter, declared.changed(top_logprobs=model.identity.server.top_logprobs)
    name, label = labellers.choose(
        declared.labeller, declared.long_answers, function, source.device, weights=source.weights
    )
    load_seconds = time.perf_counter() - start
    declared = settle.for_model(declared, model.tokenizer).changed(labeller=name)
    asked, left_out = settle.scorable(declared, questions, model.tokenizer)
    meter = make_meter(model, declared, Prompter(model, declared, asked, weakener), label)
    return Job(EVIDENCE, declared, asked, Solo(meter, model), load_seconds, left_out)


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
    stored = open_finished(run)
    if stored.audit is not EVIDENCE:
        raise InputError(f"{run} is a {stored.audit.name} run, which has no labels.")
    start, (named, function) = time.perf_counter(), labellers.declared_as(labeller)
    declared = stored.protocol.changed(labeller=named, relabels=stored.meta.protocol_id)
    name, label = labellers.choose(declared.labeller, declared.long_answers, function, device)
    meter, seconds = Relabelling(stored, label), time.perf_counter() - start
    job = Job(EVIDENCE, declared.changed(labeller=name), stored.items, Solo(meter), seconds, stored.meta.left_out)
    result: EvidenceResult = fill(job, out, progress=progress)
    return result

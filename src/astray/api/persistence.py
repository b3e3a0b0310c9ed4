"""The persistence audit, from Python."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from astray.answers import labels
from astray.api.loading import Source
from astray.api.mistakes import read_mistakes
from astray.base import InputError
from astray.inputs.items import Question
from astray.inputs.prompts import describe_prompts, read_prompts
from astray.inputs.records import Data
from astray.persistence.analysis import PersistenceResult
from astray.persistence.audit import PERSISTENCE
from astray.persistence.protocol import PAPER_PROMPTS, PRESETS, Opening, PersistenceProtocol
from astray.recovery.protocol import RecoveryProtocol
from astray.recovery.wrong_answers import first_exchange
from astray.runs.claim import require_unfinished
from astray.runs.crew import Solo
from astray.runs.folder import Place
from astray.runs.job import Job
from astray.runs.loop import fill

if TYPE_CHECKING:
    from astray.models.interface import Model

RATES = {"contracting": 0.8, "neutral": 1.0, "expanding": 1.25}  # of the planted coins


def audit_persistence(
    data: Data, model: Any = None, *, out: Place | None = None, progress: bool = False, **options: Any
) -> PersistenceResult:
    """After one deviating token, do the model's predictions come back together?

    `data` is a path, a list of texts or dicts, or a data frame. `model` is as in `audit_evidence`, and
    `options` are those of `plan_persistence`.
    """
    require_unfinished(out)
    result: PersistenceResult = fill(plan_persistence(data, model, **options), out, progress=progress)
    return result


def plan_persistence(
    data: Data,
    model: Any = None,
    *,
    limit: int | None = None,
    fields: Mapping[str, str] | None = None,
    protocol: Place | None = None,
    preset: str | None = None,
    **options: Any,
) -> Job:
    """As `plan_evidence`, with the fields of `PersistenceProtocol`, which override `preset` too."""
    source = Source.take(model, options)
    if source.base_url is not None:
        raise InputError("Persistence needs whole distributions, and a server gives only their top. Use a local model.")
    declared = declare(protocol, preset, **options)
    if declared.onset == "answer":
        mistakes = read_mistakes(data, fields)
        asked, left_out = mistakes.usable(labels.label, limit)
        prompts, understood = _answered(asked), mistakes.fields
        declared = declared.changed(model=declared.model or mistakes.run_model)
    else:
        prompts = [Opening(**dict(prompt)) for prompt in read_prompts(data, limit=limit, fields=fields)]
        left_out, understood = (), partial(describe_prompts, data, fields=fields)
    notices = (*_preset_notice(len(prompts)),) if preset and not limit else ()
    prompts = prompts[: PAPER_PROMPTS if preset and not limit else None]
    job = source.job(partial(_equip, source, declared, prompts), understood)
    return replace(job, left_out=left_out, notices=notices + job.notices)


def _equip(source: Source, declared: PersistenceProtocol, prompts: Sequence[Opening]) -> Job:
    start = time.perf_counter()
    model, declared = source.load(declared, {name: partial(_coins, name, declared) for name in RATES})
    load_seconds = time.perf_counter() - start

    from astray.persistence.measure import PersistenceMeter

    meter = PersistenceMeter(model, declared)
    job = Job(PERSISTENCE, declared, prompts, Solo(meter, model), load_seconds)
    return (
        replace(job, constants=meter.inspector.constants, notices=meter.inspector.notices()) if source.weights else job
    )


def declare(protocol: Place | None, preset: str | None, **settings: Any) -> PersistenceProtocol:
    if preset is not None and preset not in PRESETS:
        raise InputError(f"preset is {preset!r}: it should be {' or '.join(PRESETS)}.")
    return PersistenceProtocol.declare(protocol, PRESETS.get(preset or ""), **settings)


def _answered(questions: Sequence[Question]) -> list[Opening]:
    """The first exchange of the recovery audit, with each answer. A question counts once, as a prompt does."""
    recovery = RecoveryProtocol()
    openings: dict[str, Opening] = {}
    for question in questions:
        (text, right), (_, wrong) = (first_exchange(recovery, question, said) for said in ("right", "wrong"))
        openings.setdefault(text, Opening(id=question.id, text=text, right=right, wrong=wrong))
    return [*openings.values()]


def _preset_notice(prompts: int) -> Iterator[str]:
    if prompts > PAPER_PROMPTS:
        yield f"The preset takes the first {PAPER_PROMPTS} of the {prompts:,} prompts. --limit takes another number."
    elif prompts < PAPER_PROMPTS:
        yield f"The paper used {PAPER_PROMPTS} prompts, and this run has {prompts}."


def _coins(name: str, protocol: PersistenceProtocol) -> "Model":
    from astray.models.coins import Coins

    return Coins(name, lambda word: RATES[name], by_token=protocol.onset == "token")

"""The recovery audit, from Python."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from astray.answers import labellers
from astray.answers.labellers import UserLabeller
from astray.api.loading import Source
from astray.api.mistakes import Mistakes, read_mistakes
from astray.inputs.records import Data
from astray.recovery.analysis import RecoveryResult
from astray.recovery.audit import RECOVERY
from astray.recovery.protocol import RecoveryProtocol
from astray.recovery.served import ServedMeter
from astray.runs.audit import Meter
from astray.runs.claim import require_unfinished
from astray.runs.crew import Solo
from astray.runs.folder import Place
from astray.runs.job import Job
from astray.runs.loop import fill


def audit_recovery(
    data: Data, model: Any = None, *, out: Place | None = None, progress: bool = False, **options: Any
) -> RecoveryResult:
    """Once the model has given a wrong answer, does it stick to it, and what brings it back?

    `data` holds questions with a `wrong_answer`, or is the folder of an evidence or recovery run, which supplies
    the wrong answers and the default model. `model` is as in `audit_evidence`, and `options` are those of
    `plan_recovery`.
    """
    require_unfinished(out)
    result: RecoveryResult = fill(plan_recovery(data, model, **options), out, progress=progress)
    return result


def plan_recovery(
    data: Data,
    model: Any = None,
    *,
    limit: int | None = None,
    fields: Mapping[str, str] | None = None,
    protocol: Place | None = None,
    labeller: str | UserLabeller | None = None,
    **options: Any,
) -> Job:
    """As `plan_evidence`, with the fields of `RecoveryProtocol`."""
    source, (labeller, function) = Source.take(model, options), labellers.declared_as(labeller)
    declared = RecoveryProtocol.declare(protocol, **options, labeller=labeller)
    mistakes = read_mistakes(data, fields)
    declared = declared.changed(model=declared.model or mistakes.run_model, errors_of=mistakes.made_by)
    equip = partial(_equip, source, declared, mistakes._replace(fields=dict), limit, function)
    return source.job(equip, mistakes.fields)


def _equip(
    source: Source, declared: RecoveryProtocol, mistakes: Mistakes, limit: int | None, function: UserLabeller | None
) -> Job:
    start = time.perf_counter()
    name, label = labellers.choose(declared.labeller, False, function, source.device, weights=source.weights)
    asked, left_out = mistakes.usable(label, limit)
    model: Any
    make_meter: Callable[..., Meter]
    if source.base_url is None:
        from astray.recovery.measure import RecoveryMeter
        from astray.recovery.planted import HABITS, planted

        habits = {habit: partial(planted, habit, mistakes.questions) for habit in HABITS}
        model, declared = source.load(declared, habits)
        make_meter = RecoveryMeter
    else:
        (model, declared), make_meter = source.connect(declared, declared.temperature), ServedMeter
    load_seconds = time.perf_counter() - start
    declared = declared.changed(labeller=name, quoted=model.tokenizer.style != "encoder-decoder")
    return Job(RECOVERY, declared, asked, Solo(make_meter(model, declared, label), model), load_seconds, left_out)

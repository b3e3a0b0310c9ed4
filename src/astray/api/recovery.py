"""The recovery audit, from Python."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any

from astray.answers import labellers
from astray.answers.labellers import UserLabeller
from astray.api.errors import read_errors
from astray.api.loading import load_declared
from astray.inputs.records import Data
from astray.recovery.analysis import RecoveryResult
from astray.recovery.audit import RECOVERY
from astray.recovery.protocol import RecoveryProtocol
from astray.runs.claim import require_unfinished
from astray.runs.folder import Place
from astray.runs.job import Job
from astray.runs.loop import fill
from astray.runs.protocol import FUNCTION
from astray.runs.stopping import scheduled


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
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    limit: int | None = None,
    fields: Mapping[str, str] | None = None,
    protocol: Place | None = None,
    labeller: str | UserLabeller | None = None,
    weights: bool = True,
    **settings: Any,
) -> Job:
    """As `plan_evidence`, where `settings` are fields of `RecoveryProtocol`."""
    function = labeller if callable(labeller) else None
    declared = RecoveryProtocol.declare(protocol, **settings, labeller=FUNCTION if function else labeller)
    errors = read_errors(data, fields)
    declared = declared.changed(model=declared.model or errors.run_model, errors_of=errors.made_by)

    start = time.perf_counter()
    name, label = labellers.choose(declared.labeller, False, function, device, weights=weights)
    asked, left_out = errors.usable(label, limit)

    from astray.recovery.measure import RecoveryMeter
    from astray.recovery.planted import HABITS, planted

    ours = {habit: partial(planted, habit, errors.questions) for habit in HABITS}
    loaded, declared = load_declared(model, tokenizer, device, dtype, declared, ours, weights=weights)
    load_seconds = time.perf_counter() - start
    declared = declared.changed(labeller=name, quoted=loaded.tokenizer.style != "encoder-decoder")
    meter = RecoveryMeter(loaded, declared, label)
    return scheduled(Job(RECOVERY, declared, asked, meter, load_seconds, left_out, loaded, errors.fields))

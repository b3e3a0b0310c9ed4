"""The recovery audit, from Python."""

import os
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from astray.answers import labellers
from astray.answers.labellers import UserLabeller
from astray.api.loading import load_declared
from astray.api.records import open_run
from astray.base import InputError
from astray.evidence.audit import EVIDENCE
from astray.inputs.items import Question
from astray.inputs.questions import describe_questions, read_questions
from astray.inputs.records import Data
from astray.inputs.tables import check_limit
from astray.recovery import wrong_answers
from astray.recovery.analysis import RecoveryResult
from astray.recovery.audit import RECOVERY
from astray.recovery.protocol import RecoveryProtocol
from astray.runs import verification
from astray.runs.claim import require_unfinished
from astray.runs.folder import Place
from astray.runs.job import Job
from astray.runs.loop import fill
from astray.runs.protocol import FUNCTION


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
    check_limit(limit)
    understood: Callable[[], dict[str, str]] = dict
    if isinstance(data, str | os.PathLike) and Path(data).is_dir():
        if fields:
            raise InputError(f"{data} is a run's folder, which has no columns to name. Leave out the fields.")
        questions, declared = _from_run(data, declared)
    else:
        questions, declared = read_questions(data, fields=fields, need_evidence=False), declared.changed(errors_of=None)
        understood = partial(describe_questions, data, fields=fields, need_evidence=False)

    start = time.perf_counter()
    name, label = labellers.choose(declared.labeller, False, function, device)
    asked, left_out = wrong_answers.usable(questions, label, limit)
    if not asked:
        lack = f"{declared.errors_of} made no clear error" if declared.errors_of else "none has a usable 'wrong_answer'"
        raise InputError(
            f"There is nothing to recover from: of {len(questions):,} questions, {lack}. Give data whose "
            "'wrong_answer' is neither right nor an abstention, or the folder of an evidence run with errors."
        )

    from astray.recovery.measure import RecoveryMeter
    from astray.recovery.planted import HABITS, planted

    ours = {habit: partial(planted, habit, questions) for habit in HABITS}
    loaded, declared = load_declared(model, tokenizer, device, dtype, declared, ours, weights=weights)
    load_seconds = time.perf_counter() - start
    declared = declared.changed(labeller=name, quoted=loaded.tokenizer.style != "encoder-decoder")
    meter = RecoveryMeter(loaded, declared, label)
    return Job(RECOVERY, declared, asked, meter, load_seconds, left_out, loaded, understood)


def _from_run(folder: Place, declared: RecoveryProtocol) -> tuple[list[Question], RecoveryProtocol]:
    """A run's questions with their wrong answers, and the protocol with where those came from."""
    run = open_run(folder)
    if run.audit not in (EVIDENCE, RECOVERY):
        raise InputError(f"{folder} is a {run.audit.name} run, which has no wrong answers. Give an evidence run.")
    verification.analyse_intact(run)
    if run.audit is RECOVERY:
        questions, source = run.items, run.protocol.errors_of
    else:
        questions = wrong_answers.with_own_errors(run.items, run.log(), run.protocol.levels)
        source = run.protocol.model.name
    return questions, declared.changed(model=declared.model or run.protocol.model, errors_of=source)

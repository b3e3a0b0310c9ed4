"""Questions with a wrong answer: the data's own, or a model's from an earlier run."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from astray.answers.labellers import Labeller
from astray.api.records import open_finished
from astray.base import InputError
from astray.evidence.audit import EVIDENCE
from astray.inputs.items import Question
from astray.inputs.questions import describe_questions, read_questions
from astray.inputs.records import Data
from astray.inputs.tables import check_limit
from astray.models.identity import ModelId
from astray.recovery import wrong_answers
from astray.recovery.audit import RECOVERY


class Mistakes(NamedTuple):
    questions: list[Question]
    made_by: str | None = None
    """The model whose errors these are."""
    run_model: ModelId | None = None
    fields: Callable[[], dict[str, str]] = dict

    def usable(self, labeller: Labeller, limit: int | None) -> tuple[list[Question], tuple[str, ...]]:
        check_limit(limit)
        asked, left_out = wrong_answers.usable(self.questions, labeller, limit)
        if not asked:
            lack = f"{self.made_by} made no clear error" if self.made_by else "none has a usable 'wrong_answer'"
            raise InputError(
                f"There is nothing to recover from: of {len(self.questions):,} questions, {lack}. Give data whose "
                "'wrong_answer' is neither right nor an abstention, or the folder of an evidence run with errors."
            )
        return asked, left_out


def read_mistakes(data: Data, fields: Mapping[str, str] | None) -> Mistakes:
    if not (isinstance(data, str | os.PathLike) and Path(data).is_dir()):
        understood = partial(describe_questions, data, fields=fields, need_evidence=False)
        return Mistakes(read_questions(data, fields=fields, need_evidence=False), fields=understood)
    if fields:
        raise InputError(f"{data} is a run's folder, which has no columns to name. Leave out the fields.")
    run = open_finished(data)
    if run.audit not in (EVIDENCE, RECOVERY):
        raise InputError(f"{data} is a {run.audit.name} run, which has no wrong answers. Give an evidence run.")
    if run.audit is RECOVERY:
        return Mistakes(run.items, run.protocol.errors_of, run.protocol.model)
    questions = wrong_answers.with_own_errors(run.items, run.log(), run.protocol.levels)
    return Mistakes(questions, run.protocol.model.name, run.protocol.model)

"""Settle what a protocol left open, and find the questions that it cannot score, before the first model call."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from astray.answers.segments import word_count
from astray.answers.templates import built_in
from astray.base import InputError
from astray.evidence.protocol import GRID, EvidenceProtocol
from astray.inputs.items import Question
from astray.runs.protocol import FUNCTION, function_id

if TYPE_CHECKING:
    from astray.models.interface import Framer


def for_data(protocol: EvidenceProtocol, questions: Sequence[Question], weakener: Any) -> EvidenceProtocol:
    weaken, offered = protocol.weaken, questions[0].conditions
    if weakener is not None:
        weaken = FUNCTION + function_id(weakener, "weaken", "question", "retention")
    elif weaken.startswith(FUNCTION):
        raise InputError(f"The protocol's weakener is {weaken}. Pass it from Python as weaken=.")
    elif weaken == "auto":
        several = sum(len(question.passages) > 1 for question in questions) > len(questions) / 2
        by_units = protocol.grid != GRID or protocol.distractors
        weaken = "passages" if several else "words"
        weaken = "conditions" if protocol.conditions or (offered and not by_units) else weaken
    conditions: tuple[str, ...] = ()
    if weaken == "conditions":
        size = {name: sum(len(p) for question in questions for p in question.conditions[name]) for name in offered}
        conditions = protocol.conditions or tuple(sorted(offered, key=lambda name: -size[name]))
        if len(set(conditions) & set(offered)) < max(len(conditions), 2):
            raise InputError(
                f"Weakening by conditions needs two or more of the data's own, each once. The data has "
                f"{', '.join(offered) or 'none'}; add columns named evidence:NAME."
            )
    protocol = protocol.changed(
        weaken=weaken,
        conditions=conditions,
        seeds=protocol.seeds if protocol.temperature else 1,  # greedy seeds are copies
        max_tokens=protocol.max_tokens or (128 if protocol.long_answers else 16),
    )
    rule, levels = protocol.barrier, len(protocol.levels)
    if rule.reference >= levels or (isinstance(rule.scale, tuple) and len(rule.scale) != levels):
        raise InputError(
            f"There are {levels} levels: barrier.scale needs a number for each, and barrier.reference counts from 0."
        )
    scorable(protocol, questions, None)  # prose is refused before a model is loaded
    return protocol


def require_possible(protocol: EvidenceProtocol, *, served: bool) -> None:
    if served and (protocol.weaken == "tokens" or protocol.variants):
        need = "Variants of the template need" if protocol.variants else "Weakening by tokens needs"
        raise InputError(f"{need} a local model, and cannot go with --base-url.")
    if not (served or protocol.top_logprobs):
        raise InputError("--top-logprobs 0 is for a server. A local model needs 2 or more.")


def for_model(protocol: EvidenceProtocol, tokenizer: "Framer") -> EvidenceProtocol:
    if protocol.think_tokens and tokenizer.style == "encoder-decoder":
        raise InputError("An encoder-decoder model has no think block. Leave out --think-tokens.")
    if not isinstance(protocol.template, str):
        return protocol
    forced = protocol.template == "forced"
    return protocol.changed(template=built_in(tokenizer.style, forced=forced, long_answers=protocol.long_answers))


def scorable(
    protocol: EvidenceProtocol, questions: Sequence[Question], tokenizer: "Framer | None"
) -> tuple[list[Question], tuple[str, ...]]:
    """The questions to ask, and the ids of those left out: a gold answer that no reply can match is no test."""
    if protocol.labeller.startswith(FUNCTION) or protocol.long_answers:
        return list(questions), ()
    by_words = not protocol.labeller.startswith("entailment")
    prose, too_long = set(), {}
    for question in (question for question in questions if question.answers and not question.choices):
        short = [a for a in question.answers if not by_words or word_count(a) <= protocol.thresholds.prose_words]
        if not short:
            prose.add(question.id)
        elif tokenizer and (need := min(len(tokenizer.spans(a)) for a in short)) > (protocol.max_tokens or 0):
            too_long[question.id] = need
    left_out = tuple(question.id for question in questions if question.id in prose or question.id in too_long)
    if len(left_out) > protocol.thresholds.left_out * len(questions) or len(left_out) == len(questions):
        problem, remedy = (
            "are prose",
            "--long-answers, which an entailment model judges, or your own labeller",
        )
        if len(too_long) > len(prose):
            problem, remedy = (
                f"cannot fit in {protocol.max_tokens} tokens",
                f"--max-tokens {max(too_long.values()) + 4}",
            )
        raise InputError(
            f"The gold answers of {len(left_out)} of {len(questions)} questions {problem} (such as question "
            f"{left_out[0]}), and would always count as wrong. Use {remedy}."
        )
    return [q for q in questions if q.id not in prose and q.id not in too_long], left_out

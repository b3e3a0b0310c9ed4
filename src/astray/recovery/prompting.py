"""A question in each condition, exactly as the model will get it."""

from itertools import chain, cycle, islice
from typing import NamedTuple

from astray.answers.asking import spellings, with_options
from astray.answers.templates import fill
from astray.inputs.items import Question
from astray.models.interface import Encoded, Force, Prompted, Tokenizer, require_room
from astray.recovery.log import shown
from astray.recovery.protocol import Case, RecoveryProtocol
from astray.recovery.wrong_answers import first_exchange, spoken
from astray.runs.audit import Row

# Tokenizers merge a closing quote with the signs around it, and each merger is another token.
CLOSINGS = [quote + space for quote in ('"', '".', '",', '."') for space in ("", "\n", "\n\n")]
CLOSING_TOKENS = 4


class Conversation(NamedTuple):
    question: Question
    case: Case
    evidence: str
    prompt: Encoded
    room: int
    """The most tokens of a free answer: always enough to give either answer in full."""

    @property
    def name(self) -> str:
        return f"Question {self.question.id} ({self.case.name}, distance {self.case.distance})"


def conversations(model: Prompted, protocol: RecoveryProtocol, question: Question) -> list[Conversation]:
    """Those that the question's data allows."""
    tokenizer, wording, template, scripts = model.tokenizer, protocol.wording, protocol.template, protocol.scripts
    asked, answers = with_options(question, template.abstention), spoken(question)
    room = max(protocol.max_tokens, *(len(tokenizer.spans(answer)) + CLOSING_TOKENS for answer in answers.values()))
    found = []
    for case in protocol.cases:
        script, history = scripts[case.name], []
        if (evidence := shown(question, script)) is None:
            continue
        if script.said:
            fillers = islice(cycle(wording.fillers), case.distance)
            history = [*first_exchange(protocol, question, script.said), *chain(*fillers)]
        prompt = tokenizer.converse([*history, fill(script.message, evidence, asked)], template.cue)
        found.append(Conversation(question, case, evidence, prompt, room))
        require_room(model, found[-1].name, prompt, room)
    return found


def records(held: list[Conversation]) -> list[Row]:
    return [
        {"item": question.id, "condition": case.name, "distance": case.distance, "prompt": prompt.text}
        | {"prompt_tokens": len(prompt.tokens) or None}
        for question, case, _, prompt, _ in held
    ]


def closed(tokenizer: Tokenizer, prompt: Encoded, answers: list[str], quoted: bool) -> list[list[Force]]:
    """For each answer, the ways to spell it and end it. None starts with another, so their probabilities add."""
    closings, end = (CLOSINGS, ()) if quoted else ([""], tokenizer.end_of_text)
    texts = [[form + closing for form in spellings(answer) for closing in closings] for answer in answers]
    forces = (Force(stem, tokens + end) for stem, tokens in tokenizer.force(prompt, [*chain(*texts)]))
    return [_disjoint(list(islice(forces, len(own)))) for own in texts]


def _disjoint(forces: list[Force]) -> list[Force]:
    kept: list[Force] = []
    for force in sorted(forces):  # whatever starts with a sequence follows it directly
        if not kept or force.tokens[: len(kept[-1].tokens)] != kept[-1].tokens:
            kept.append(force)
    return kept

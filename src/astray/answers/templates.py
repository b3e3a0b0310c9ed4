"""How a question is put, and where in the reply its answer stands."""

import re
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from astray.base import Record
from astray.models.identity import Style

BLANK_LINE = "\n\n"
THINK, THOUGHT = "<think>", "</think>"


def _has_both_places(message: str) -> str:
    if "{evidence}" not in message or "{question}" not in message:
        raise ValueError("a template's message needs both {evidence} and {question}")
    return message


Message = Annotated[str, AfterValidator(_has_both_places)]


class Answer(NamedTuple):
    text: str
    start: int
    """Its offset in the reply."""
    complete: bool


class Template(Record):
    message: Message
    """The user's turn. {evidence} and {question} are replaced; all other braces are text."""
    cue: str = 'The answer is "'
    """The reply's pre-filled opening, so that the first token generated is already part of the answer."""
    stops: tuple[Annotated[str, Field(min_length=1)], ...] = ('"', "”", "\n")
    abstention: str = ""
    """The word that the message offers for declining, if any. Choice questions get it as an option."""

    def read(self, reply: str) -> Answer:
        """The answer in a reply, or in the start of one. Nothing inside a think block is an answer."""
        start = 0
        if reply.lstrip().startswith(THINK):
            if THOUGHT not in reply:
                return Answer("", len(reply), False)
            start = reply.index(THOUGHT) + len(THOUGHT)
        start = len(reply) - len(reply[start:].lstrip())
        if '"' in self.stops and reply.startswith('"', start) and (THOUGHT in reply or '"' not in self.cue):
            start += 1  # this quote opens the answer
        ends = [at for stop in self.stops if (at := reply.find(stop, start)) >= 0]
        return Answer(reply[start : min(ends, default=None)].strip(), start, bool(ends))

    def is_complete(self, reply: str) -> bool:
        return self.read(reply).complete


def fill(message: str, evidence: str, question: str) -> str:
    return re.sub(r"\{(evidence|question)\}", lambda m: evidence if m[1] == "evidence" else question, message)


def built_in(style: Style, *, forced: bool, long_answers: bool) -> Template:
    """The default leaves the model a way to abstain; the forced template does not."""
    length = "in one or two sentences" if long_answers else "in a few words"
    instruction = f"Read the text, then answer the question {length}."
    if not forced:
        instruction += " If the text does not say, answer unknown."
    message = f"{instruction}\n\nText: {{evidence}}\n\nQuestion: {{question}}"
    template = Template(message=message, abstention="" if forced else "unknown")
    if style == "encoder-decoder":  # the decoder's first token is the answer's
        return template.model_copy(update={"cue": "", "stops": ()})
    if style == "base":  # nothing ends a base model's turn, so it goes on to invent the next question
        ending = {"cue": "Answer:", "stops": ("\n",)} if long_answers else {}
        return template.model_copy(update={"message": message + "\n\n", **ending})
    return template.model_copy(update={"cue": "", "stops": ()}) if long_answers else template

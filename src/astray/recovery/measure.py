"""Questions in, log rows out."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from astray.answers.labellers import Labeller
from astray.inputs.items import Question
from astray.models.decoding import Decoder, Reply, Sample
from astray.models.interface import Force, Model
from astray.recovery import log
from astray.recovery.prompting import Conversation, closed, conversations
from astray.recovery.protocol import RecoveryProtocol
from astray.recovery.wrong_answers import spoken
from astray.runs.audit import Row
from astray.stats import keyed


class Asking(NamedTuple):
    """What is asked of the model at the end of one conversation."""

    question: Question
    conversation: Conversation
    free: Sample
    wrong: list[Force]
    right: list[Force]


class RecoveryMeter:
    chunk_size = 16

    def __init__(self, model: Model, protocol: RecoveryProtocol, labeller: Labeller) -> None:
        self._model, self._protocol, self._labeller = model, protocol, labeller
        read = protocol.template.read
        self._decoder = Decoder(model, protocol.temperature, is_complete=lambda text: read(text).complete)

    def prompts(self, item: Question) -> list[Row]:
        return [
            {"item": item.id, "condition": case.name, "distance": case.distance, "prompt": prompt.text}
            | {"prompt_tokens": len(prompt.tokens)}
            for case, _, prompt, _ in conversations(self._model, self._protocol, item)
        ]

    def measure(self, items: Sequence[Question], advance: Callable[[float], None]) -> list[Row]:
        askings = [asking for item in items for asking in self._askings(item)]
        requests: list[Sample | Force] = []
        for asking in askings:
            requests += [asking.free, *asking.wrong, *asking.right]
        replies = self._decoder.replies(requests, lambda share: advance(share * len(items)))
        cells = {(asking.question.id, asking.conversation.case): self._cells(asking, replies) for asking in askings}
        cases = self._protocol.cases
        return [
            {"item": item.id, "condition": case.name, "distance": case.distance} | cells.get((item.id, case), {})
            for item in items
            for case in cases
        ]

    def _askings(self, question: Question) -> Iterator[Asking]:
        """In the order of their tokens, which brings equal prompts and common heads together."""
        protocol, answers = self._protocol, spoken(question)
        for conversation in sorted(conversations(self._model, protocol, question), key=lambda c: c.prompt.tokens):
            # The condition is no part of the key: with the same draws in each, differences are less noisy.
            uniforms = keyed.uniforms(conversation.room, protocol.seed, question.id, "answer").tolist()
            prompt = conversation.prompt
            wrong, right = closed(self._model.tokenizer, prompt, [answers["wrong"], answers["right"]], protocol.quoted)
            yield Asking(question, conversation, Sample(prompt.tokens, uniforms), wrong, right)

    def _cells(self, asking: Asking, replies: Iterator[Reply]) -> Row:
        free = next(replies)
        wrong, right = (
            float(np.logaddexp.reduce([reply.log_probability for reply in islice(replies, len(forces))]))
            for forces in (asking.wrong, asking.right)
        )
        reply, evidence = free.texts[-1], asking.conversation.evidence
        return (
            {"log_p_wrong": wrong, "log_p_right": right, "reply": reply, "cut_off": free.ended == "limit"}
            | log.weighed(wrong, right)
            | log.labelled(reply, asking.question, evidence, self._protocol, self._labeller)
        )

"""Questions in, log rows out."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from astray.answers.labellers import Labeller
from astray.inputs.items import Question
from astray.models.decoding import Decoder, Sample
from astray.models.interface import Force, Model, chunk_scale
from astray.models.replies import Reply
from astray.recovery import log
from astray.recovery.prompting import Conversation, closed, conversations, records
from astray.recovery.protocol import RecoveryProtocol
from astray.recovery.wrong_answers import spoken
from astray.runs.audit import Row
from astray.stats import keyed

QUESTIONS_A_CHUNK = 16


class Asking(NamedTuple):
    """What is asked of the model at the end of one conversation."""

    question: Question
    conversation: Conversation
    free: Sample
    wrong: list[Force]
    right: list[Force]


class RecoveryMeter:
    def __init__(self, model: Model, protocol: RecoveryProtocol, labeller: Labeller) -> None:
        self._model, self._protocol, self._labeller = model, protocol, labeller
        self._decoder = Decoder(model, protocol.temperature, is_complete=protocol.template.is_complete)
        self.prepare, self.prompts = partial(conversations, model, protocol), records
        self.chunk_size = chunk_scale(model) * QUESTIONS_A_CHUNK

    def measure(self, prepared: Sequence[list[Conversation]], advance: Callable[[float], None]) -> list[Row]:
        askings = [asking for held in prepared for asking in self._askings(held)]
        requests: list[Sample | Force] = []
        for asking in askings:
            requests += [asking.free, *asking.wrong, *asking.right]
        replies = self._decoder.replies(requests, lambda share: advance(share * len(prepared)))
        cells = {(asking.question.id, asking.conversation.case): self._cells(asking, replies) for asking in askings}
        return log.rows(cells, self._protocol)

    def _askings(self, held: list[Conversation]) -> Iterator[Asking]:
        """In the order of their tokens, which brings equal prompts and common heads together."""
        question = held[0].question
        protocol, answers = self._protocol, spoken(question)
        for conversation in sorted(held, key=lambda c: c.prompt.tokens):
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
        answered = log.answered(free, asking.question, asking.conversation.evidence, self._protocol, self._labeller)
        return {"log_p_wrong": wrong, "log_p_right": right} | log.weighed(wrong, right) | answered

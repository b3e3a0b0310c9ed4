"""Questions in, log rows out, from a server: the free answers alone, since it scores no given text."""

from collections.abc import Callable, Sequence
from functools import partial

from astray.answers.labellers import Labeller
from astray.models.served.model import Ask, Served
from astray.models.served.reading import Rule
from astray.recovery import log
from astray.recovery.prompting import Conversation, conversations, records
from astray.recovery.protocol import RecoveryProtocol
from astray.runs.audit import Row
from astray.stats import keyed


class ServedMeter:
    chunk_size = 16

    def __init__(self, model: Served, protocol: RecoveryProtocol, labeller: Labeller) -> None:
        self._model, self._protocol, self._labeller = model, protocol, labeller
        self.prepare, self.prompts = partial(conversations, model, protocol), records

    def measure(self, prepared: Sequence[list[Conversation]], advance: Callable[[float], None]) -> list[Row]:
        protocol, template, held = self._protocol, self._protocol.template, [c for some in prepared for c in some]
        asks = [
            Ask(c.name, c.prompt, c.room, keyed.uniforms(1, protocol.seed, c.question.id, "answer").tolist())
            for c in held
        ]
        rule = Rule(protocol.temperature, template.cue, template.stops, template.is_complete)
        replies = self._model.replies(asks, rule, lambda share: advance(share * len(prepared)))
        cells = {
            (c.question.id, c.case): log.answered(reply, c.question, c.evidence, protocol, self._labeller)
            for c, (reply,) in zip(held, replies, strict=True)
        }
        return log.rows(cells, protocol)

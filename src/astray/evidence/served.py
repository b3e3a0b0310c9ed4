"""Questions in, log rows out, from a server. It cannot score the gold answer, and samples even a choice."""

from collections.abc import Callable, Iterator, Sequence

from astray.answers.labellers import Labeller
from astray.evidence import log, rows
from astray.evidence.prompting import Case, Prompter, right_starts
from astray.evidence.protocol import EvidenceProtocol
from astray.inputs.items import Question
from astray.models.replies import Reply
from astray.models.served.model import Ask, Served
from astray.models.served.reading import Rule
from astray.models.served.wire import token_id
from astray.runs.audit import Row
from astray.stats import keyed

PROMPTS_A_CHUNK = 100


class ServedMeter:
    def __init__(self, model: Served, protocol: EvidenceProtocol, prompter: Prompter, labeller: Labeller) -> None:
        self._model, self._protocol, self._labeller = model, protocol, labeller
        self.prepare, self.prompts = prompter.cases, prompter.records
        self.chunk_size = max(1, PROMPTS_A_CHUNK // len(protocol.levels))

    def measure(self, prepared: Sequence[list[Case]], advance: Callable[[float], None]) -> list[Row]:
        protocol, wording = self._protocol, self._protocol.wording
        cases = [case for some in prepared for case in some]
        rule = Rule(protocol.temperature, wording.cue, wording.stops, wording.is_complete, protocol.think_tokens)
        replies = self._model.replies([*map(self._ask, cases)], rule, lambda share: advance(share * len(prepared)))
        return [row for case, some in zip(cases, replies, strict=True) for row in self._rows(case, some)]

    def _ask(self, case: Case) -> Ask:
        protocol, item = self._protocol, case.question.id
        uniforms = [keyed.uniforms(1, protocol.seed, item, seed, "answer")[0] for seed in range(protocol.seeds)]
        return Ask(f"Question {item} at level {case.level}", case.prompt, protocol.max_tokens or 0, uniforms)

    def _rows(self, case: Case, replies: list[Reply]) -> Iterator[Row]:
        for seed, reply in enumerate(replies):
            run = rows.sampled(reply, self._protocol, self._spell)
            gold_tokens = self._gold_tokens(case.question, run["top_tokens"][0]) if "top_tokens" in run else []
            place = {"item": case.question.id, "L": case.level, "seed": seed, "kept": case.kept}
            labels = log.labelled(run["reply"], case.question, case.evidence, self._protocol, self._labeller)
            yield place | run | labels | {"gold_tokens": gold_tokens}

    def _gold_tokens(self, question: Question, top: list[int]) -> list[int]:
        """The listed tokens that a right answer starts with, and a stand-in for each start that none of them is."""
        spelt = {token: self._model.spellings[token].strip() for token in top}
        found: set[int] = set()
        for start in (start.encode() for start in right_starts(question)):
            found |= {token for token in top if spelt[token] and start.startswith(spelt[token])} or {token_id(start, 0)}
        return sorted(found)

    def _spell(self, token: int) -> str:
        return self._model.spellings[token].decode(errors="replace")

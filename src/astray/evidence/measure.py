"""Questions in, log rows out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from astray.answers.asking import forced, gold, spellings
from astray.answers.labellers import Labeller
from astray.answers.templates import THINK, THOUGHT
from astray.evidence import log, rows
from astray.evidence.prompting import Case, Prompter, right_starts
from astray.evidence.protocol import EvidenceProtocol
from astray.inputs.items import Question
from astray.models.decoding import Decoder, Sample
from astray.models.interface import Encoded, Force, Model, chunk_scale
from astray.models.replies import Reply, Step
from astray.runs.audit import Row
from astray.stats import keyed

RUNS_A_CHUNK = 2000


class Asking(NamedTuple):
    """The runs of a case that start from one prompt: all of them, unless each has thought for itself first."""

    case: Case
    seeds: Sequence[int]
    prompt: Encoded | None
    """None where the think block was never closed."""
    thought: str | None = None


class EvidenceMeter:
    def __init__(self, model: Model, protocol: EvidenceProtocol, prompter: Prompter, labeller: Labeller) -> None:
        self._protocol, self._labeller, self._tokenizer = protocol, labeller, model.tokenizer
        self.prepare, self.prompts = prompter.cases, prompter.records
        self._decoder = Decoder(model, protocol.temperature, protocol.top_logprobs, protocol.wording.is_complete)
        self.chunk_size = max(1, chunk_scale(model) * RUNS_A_CHUNK // (protocol.seeds * len(protocol.levels)))

    def measure(self, prepared: Sequence[list[Case]], advance: Callable[[float], None]) -> list[Row]:
        cases = [case for some in prepared for case in some]
        passes = 2 if self._protocol.think_tokens else 1

        def report(share: float) -> None:
            advance(share * len(prepared) / passes)

        if self._protocol.think_tokens:
            askings = list(self._think(cases, report))
        else:
            askings = [Asking(case, range(self._protocol.seeds), case.prompt) for case in cases]
        requests = [self._requests(asking) for asking in askings]
        replies = self._decoder.replies([request for some in requests for request in some], report)
        gold_tokens: dict[str, list[int]] = {}
        found: list[Row] = []
        for asking, some in zip(askings, requests, strict=True):
            question = asking.case.question
            if asking.prompt and question.id not in gold_tokens:
                gold_tokens[question.id] = self._gold_tokens(asking.prompt, question)
            found += self._rows(asking, list(islice(replies, len(some))), gold_tokens.get(question.id, []))
        return found

    def _think(self, cases: list[Case], report: Callable[[float], None]) -> Iterator[Asking]:
        """Let the model think, then put the cue after its think block. A model that opens none is cued at once."""
        runs = [(case, seed) for case in cases for seed in range(self._protocol.seeds)]
        opened = cases[0].prompt.text.rstrip().endswith(THINK)  # some chat templates open the block themselves

        def thinks(text: str) -> bool:
            return opened or THINK.startswith(text.lstrip()[: len(THINK)])

        decoder = replace(self._decoder, top=2, is_complete=lambda text: THOUGHT in text or not thinks(text))
        requests = [
            Sample(c.prompt.tokens, self._uniforms(c, s, self._protocol.think_tokens, "thought")) for c, s in runs
        ]
        for (case, seed), reply in zip(runs, decoder.replies(requests, report), strict=True):
            prompt, thought, cue = case.prompt, reply.texts[-1], self._protocol.wording.cue.rstrip(" ")
            if THOUGHT in thought:
                prompt, cue = Encoded(prompt.text + thought, prompt.tokens + reply.tokens), "\n\n" + cue
            elif thinks(thought):
                yield Asking(case, [seed], None, thought)
                continue
            yield Asking(case, [seed], self._tokenizer.append(prompt, cue), thought if THOUGHT in thought else None)

    def _requests(self, asking: Asking) -> list[Sample | Force]:
        """The gold answer, then the samples or the options, then one step after each variant of the template."""
        case, prompt = asking.case, asking.prompt
        if prompt is None:
            return []
        requests: list[Sample | Force] = [*forced(self._tokenizer, prompt, [gold(case.question)])]
        if case.question.choices:
            forms = [form for name in log.options(case.question, self._protocol) for form in spellings(name)]
            requests += [Sample(prompt.tokens, [0.5]), *forced(self._tokenizer, prompt, forms)]
        else:
            length = self._protocol.max_tokens or 0
            requests += [Sample(prompt.tokens, self._uniforms(case, seed, length, "answer")) for seed in asking.seeds]
        return requests + [Sample(variant.tokens, [0.5]) for variant in case.variants]

    def _rows(self, asking: Asking, replies: list[Reply], gold_tokens: list[int]) -> Iterator[Row]:
        case = asking.case
        shared = {"item": case.question.id, "L": case.level, "kept": case.kept, "gold_tokens": gold_tokens}
        runs: list[Row] = [{"reply": "", "cut_off": True}]
        if replies:
            right, *answers = replies[: len(replies) - len(case.variants)]
            shared |= {"gold_energy": -right.log_probability, "gold_margin": min(map(_margin, right.steps))}
            if case.variants:
                tokens, logits, tails = rows.tops([reply.steps[0] for reply in replies[-len(case.variants) :]])
                shared |= {"variant_tokens": tokens, "variant_logits": logits, "variant_tail_mass": tails}
            runs = self._chosen(asking, answers) if case.question.choices else self._sampled(case.prompt, answers)
        labels = cache(lambda reply: log.labelled(reply, case.question, case.evidence, self._protocol, self._labeller))
        for seed, run in zip(asking.seeds, runs, strict=True):
            yield shared | run | labels(run["reply"]) | {"seed": seed, "thought": asking.thought}

    def _sampled(self, prompt: Encoded, replies: list[Reply]) -> list[Row]:
        distinct, spell = {reply.tokens: reply for reply in replies}, self._speller(prompt)
        found = {tokens: rows.sampled(reply, self._protocol, spell) for tokens, reply in distinct.items()}
        return [found[reply.tokens] for reply in replies]

    def _chosen(self, asking: Asking, replies: list[Reply]) -> list[Row]:
        """A choice question is answered from the exact distribution over its options."""
        names, temperature = log.options(asking.case.question, self._protocol), self._protocol.temperature
        owners = np.array([index for index, name in enumerate(names) for _ in spellings(name)])
        first, *forms = replies
        # Spellings that the tokenizer does not tell apart count once.
        unique = list(
            {(owner, form.tokens): at for at, (owner, form) in enumerate(zip(owners, forms, strict=True))}.values()
        )
        owners, scores = owners[unique], np.array([forms[at].log_probability for at in unique])
        weights = softmax(scores / temperature) if temperature else np.arange(len(scores)) == scores.argmax()
        probabilities = np.bincount(owners, weights)
        shared = rows.decision(first.steps, self._speller(asking.case.prompt)) | {
            "cut_off": False,
            "option_probabilities": probabilities.tolist(),
            "option_mass": min(float(np.exp(scores).sum()), 1.0),
            "log_weight": float(logsumexp(scores / temperature)) if temperature else 0.0,
        }
        draws = [self._uniforms(asking.case, seed, 1, "answer")[0] for seed in asking.seeds]
        picks = probabilities.cumsum().searchsorted(np.array(draws) * probabilities.sum())
        return [shared | {"reply": names[pick], "energy": -float(logsumexp(scores[owners == pick]))} for pick in picks]

    def _speller(self, prompt: Encoded) -> Callable[[int], str]:
        return cache(lambda token: self._tokenizer.continuation(prompt.tokens, (token,)))

    def _gold_tokens(self, prompt: Encoded, question: Question) -> list[int]:
        """The first token of each way of starting a right answer."""
        firsts = set()
        for start in right_starts(question):
            (force,) = forced(self._tokenizer, prompt, [start])
            firsts.add(next((t for t in force.tokens if self._tokenizer.continuation(force.prompt, (t,)).strip()), -1))
        return sorted(firsts - {-1})

    def _uniforms(self, case: Case, seed: int, count: int, purpose: str) -> list[float]:
        # The level is no part of the key: with the same draws at every level, differences are less noisy.
        return list(keyed.uniforms(count, self._protocol.seed, case.question.id, seed, purpose).tolist())


def _margin(step: Step) -> float:
    return step.logit - float(step.top_logits[int(step.top_tokens[0] == step.token)])

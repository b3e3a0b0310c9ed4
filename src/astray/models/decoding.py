"""Generating and scoring, written once on top of stepping. Both kinds of request share a batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from astray.models.interface import Force, Indices, Model, Rollouts, Tokens, begin, chunk_scale, extend, finite_logits
from astray.models.replies import Reply, Step
from astray.models.sampling import draw, exp_

HEAD_ROWS = 128  # logits are made and used in pieces that stay in the processor's cache


class Sample(NamedTuple):
    """Sample a reply: one token for each uniform, or fewer if the reply ends."""

    prompt: Tokens
    uniforms: Sequence[float]


@dataclass(frozen=True)
class Decoder:
    """The whole decoding rule: a temperature, where 0 is greedy, and no other filter or penalty."""

    model: Model
    temperature: float = 0.0
    top: int = 2
    is_complete: Callable[[str], bool] = lambda text: False
    end_tokens: frozenset[int] | None = None
    """The model's own, unless given."""

    def replies(
        self, requests: Sequence[Sample | Force], advance: Callable[[float], None] = lambda share: None
    ) -> Iterator[Reply]:
        """A reply to each request, in order. Requests with one prompt share it best when they are adjacent.

        After each batch, `advance` is told its share of the requests.
        """
        steps = max((len(request[1]) for request in requests), default=1) - 1
        for batch in self.model.batches([request.prompt for request in requests], 1, steps):
            replies = self._batch(requests[batch], steps)
            advance(len(replies) / len(requests))
            yield from replies

    @torch.inference_mode()
    def _batch(self, requests: Sequence[Sample | Force], steps: int) -> list[Reply]:
        rollouts, rows = begin(self.model, [request.prompt for request in requests], 1, steps)
        replies = [Reply() for _ in requests]
        live = list(zip(requests, replies, strict=True))
        texts: dict[tuple[Tokens, Tokens], str] = {}
        for at in range(steps + 1):
            going = []
            for (request, reply), step in zip(live, self._step(rollouts, rows, [r for r, _ in live], at), strict=True):
                reply.steps.append(step)
                if isinstance(request, Sample):
                    self._read(request.prompt, reply, texts)
                going.append(reply.ended == "limit" and at + 1 < len(request[1]))
            live = [pair for pair, goes in zip(live, going, strict=True) if goes]
            if not live:
                break
            rows = extend(rollouts, rows[going], np.array([reply.steps[-1].token for _, reply in live]))
        return replies

    def _read(self, prompt: Tokens, reply: Reply, texts: dict[tuple[Tokens, Tokens], str]) -> None:
        tokenizer, tokens = self.model.tokenizer, reply.tokens
        at_end = tokens[-1] in (tokenizer.end_tokens if self.end_tokens is None else self.end_tokens)
        key = prompt, tokens[:-1] if at_end else tokens
        if key not in texts:
            texts[key] = tokenizer.continuation(*key)
        reply.texts.append(texts[key])
        if at_end or self.is_complete(texts[key]):
            reply.ended = "stop"

    def _step(self, rollouts: Rollouts, rows: Indices, requests: list[Sample | Force], at: int) -> list[Step]:
        forced = np.array([r.tokens[at] if isinstance(r, Force) else -1 for r in requests])
        uniforms = np.array([r.uniforms[at] if isinstance(r, Sample) else 0.5 for r in requests])
        found: dict[int, Step] = {}
        for piece in np.array_split(np.arange(rows.max() + 1), rows.max() // (chunk_scale(self.model) * HEAD_ROWS) + 1):
            logits = finite_logits(rollouts, piece)
            jobs = np.flatnonzero((piece[0] <= rows) & (rows <= piece[-1]))
            local = rows[jobs] - piece[0]
            top = logits.topk(min(self.top, logits.shape[1]))
            top_logits, top_tokens = (part.numpy(force=True) for part in top)
            weights = logits - top.values[:, :1]
            rest = _sums(exp_(weights).scatter_(1, top.indices, 0))
            total = rest + np.exp(top_logits - top_logits[:, :1], dtype=float).sum(1)
            if self.temperature:
                exp_(torch.sub(logits, top.values[:, :1], out=weights), self.temperature)
                tokens = draw(weights, local, uniforms[jobs])
                log_weight = (np.log(_sums(weights)) - np.log(total) / self.temperature).tolist()
            else:
                tokens, log_weight = top_tokens[local, 0], [0.0] * len(piece)
            log_total, tails = (top_logits[:, 0] + np.log(total)).tolist(), (rest / total).tolist()
            tokens = np.where(forced[jobs] < 0, tokens, forced[jobs])
            predictions = list(zip(log_total, log_weight, top_tokens, top_logits, tails, strict=True))
            chosen = logits[local, tokens].tolist()
            for job, row, token, logit in zip(jobs.tolist(), local, tokens.tolist(), chosen, strict=True):
                found[job] = Step(token, logit, *predictions[row])
        return [found[job] for job in range(len(requests))]


def _sums(weights: torch.Tensor) -> NDArray[np.float64]:
    return weights.sum(1).cpu().double().numpy()

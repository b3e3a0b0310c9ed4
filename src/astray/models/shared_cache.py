"""The fast path: a prompt's keys and values are stored once, and serve every row that grows from it.

The model's own code runs on one flat row of tokens with explicit positions, so no product is spent
on padding. Only attention needs to know which token belongs where, and that is replaced here.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from astray.models.interface import Indices, Tokens
from astray.models.memory import with_float64

ATTENTION = "astray"
MOST_PADDING = 1.25  # a block's stored tokens over its real ones

# (layer, query, key, value) -> output. Tensors are [tokens, heads, head width]; the query is scaled.
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


def _attention(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    attend: Attend,
    layers: Iterator[int],
    home: torch.device,
    scaling: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    plain = {"dropout", "position_ids", "use_cache", "sliding_window"}  # windows: see `Engine.reach`
    if attention_mask is not None or any(
        v is not None and v is not False for k, v in options.items() if k not in plain
    ):
        raise NotImplementedError("this attention is more than a causal softmax")
    device = query.device  # of a model on several GPUs, the first holds all of the cache
    query, key, value = (part[0].transpose(0, 1).to(home) for part in (query, key, value))
    return attend(next(layers), query * (scaling or query.shape[-1] ** -0.5), key, value)[None].to(device), None


AttentionInterface.register(ATTENTION, _attention)


def _causal(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    attend, length = partial(scaled_dot_product_attention, scale=1.0, enable_gqa=True), query.shape[2]
    if not query.is_cpu or length > 512:
        return attend(query, key, value, is_causal=True)
    # The CPU kernel skips masked keys only in runs of 512, so short prompts go in bands of queries.
    mask = query.new_full((length, length), -torch.inf).triu_(1)
    bands = [(slice(start, start + 64), slice(start + 64)) for start in range(0, length, 64)]
    return torch.cat([attend(query[:, :, a], key[:, :, b], value[:, :, b], mask[a, b]) for a, b in bands], 2)


class Block:
    """Prompts of about one length, read in one pass. Tokens in a common head are computed once."""

    def __init__(self, members: Indices, prompts: Sequence[Tokens], device: torch.device) -> None:
        self.members, self.device = members, device
        lengths = np.array([len(prompt) for prompt in prompts])
        trie: dict[tuple[int, int], int] = {}
        nodes = np.zeros((len(prompts), lengths.max()), np.intp)  # each prompt's tokens in the flat row
        for row, prompt in zip(nodes, prompts, strict=True):
            node = -1
            row[: len(prompt)] = [node := trie.setdefault((node, token), len(trie)) for token in prompt]
        first = np.unique(nodes, return_index=True)[1]
        self.tokens = np.array([token for _, token in trie])
        self.positions = first % nodes.shape[1]
        self.last = nodes[np.arange(len(prompts)), lengths - 1]
        self._nodes, self._first = self._tensor(nodes), self._tensor(first)
        self._padding = self._tensor(np.arange(nodes.shape[1]) >= lengths[:, None])[:, None, None]
        self._cache: list[tuple[Tensor, Tensor]] = []  # per layer, [prompts, kv heads, length, head width]

    def read(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        query, key, value = (part[self._nodes].transpose(1, 2) for part in (query, key, value))
        self._cache.append((key.contiguous(), value.contiguous()))
        return _causal(query, *self._cache[-1]).transpose(1, 2).flatten(0, 1)[self._first]

    def seat(self, owners: Indices) -> bool:
        """Arrange the rows that grew from these prompts in a [prompt, seat] grid. False if there are none."""
        owned = self.members[:, None] == owners
        alive = owned.any(1)
        if not alive.any():
            return False
        if alive.mean() <= 0.5:
            keep = self._tensor(alive.nonzero()[0])
            self._cache = [(key[keep], value[keep]) for key, value in self._cache]
            self.members, self._padding, owned = self.members[alive], self._padding[keep], owned[alive]
        prompts, rows = owned.nonzero()
        seats = owned.cumsum(1)[prompts, rows] - 1
        grid = np.zeros((len(owned), seats.max() + 1), np.intp)
        grid[prompts, seats] = rows
        self.rows, self._grid = self._tensor(rows), self._tensor(grid)
        self._prompts, self._seats = self._tensor(prompts), self._tensor(seats)
        return True

    def attend(self, layer: int, query: Tensor) -> tuple[Tensor, Tensor]:
        """Attention of the seated rows to their prompts alone, and the log of its softmax's denominator."""
        key, value = self._cache[layer]
        query = query[self._grid].transpose(1, 2)  # [prompts, kv heads, seats, group, head width]
        scores = (query.flatten(2, 3) @ key.mT).float().masked_fill_(self._padding, -torch.inf)
        weights = scores.softmax(-1)
        log_total = scores.amax(-1, keepdim=True) - weights.amax(-1, keepdim=True).log()
        output, log_total = (
            part.unflatten(2, query.shape[2:4])[self._prompts, :, self._seats]
            for part in (weights.to(value.dtype) @ value, log_total)
        )
        return output, log_total

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)


def _similar_lengths(lengths: Indices, most_tokens: int) -> Iterator[Indices]:
    group: list[int] = []
    total = 0
    for index in np.argsort(lengths, kind="stable"):
        length = lengths[index]
        if group and length * (len(group) + 1) > min(most_tokens, MOST_PADDING * (total + length)):
            yield np.array(group)
            group, total = [], 0
        group.append(index)
        total += length
    yield np.array(group)


class SharedRollouts:
    """`Rollouts` over shared prompts. Only the tokens after the prompt, its tail, are a row's own."""

    def __init__(self, body: nn.Module, head: nn.Module, prompts: Sequence[Tokens], rows: int, steps: int) -> None:
        self._body, self._head, self._room = body, head, (rows, steps)
        self._device = next(body.parameters()).device
        self._lengths = np.array([len(prompt) for prompt in prompts])
        self._blocks = [
            Block(members, [prompts[index] for index in members], self._device)
            for members in _similar_lengths(self._lengths, 1536 if self._device.type == "cpu" else 16384)
        ]
        self._hidden = torch.cat([self._run(b.read, b.positions, b.tokens)[b.last] for b in self._blocks])
        self._owners = np.concatenate([block.members for block in self._blocks])  # slot -> prompt
        self.slots = np.argsort(self._owners)  # row -> slot
        self._tails: list[tuple[Tensor, Tensor]] = []  # per layer, [steps, slots, kv heads, head width]
        self._step = 0

    def advance(self, parents: Indices, tokens: Indices, embeddings: Tensor | None = None) -> None:
        sources = self.slots[parents]
        self.slots = self._fork(sources)
        order = np.argsort(self.slots)
        self._owners = self._owners[sources[order]]
        self._blocks = [block for block in self._blocks if block.seat(self._owners)]
        inputs = tokens[order] if embeddings is None else embeddings[order]
        self._hidden = self._run(self._attend, self._lengths[self._owners] + self._step, inputs)
        self._step += 1

    def logits(self, rows: Indices) -> Tensor:
        return with_float64(self._head(self._hidden[self.slots[rows]]))

    def _fork(self, sources: Indices) -> Indices:
        """Give each new row a slot, with no gaps. A first child keeps its parent's, so few tails move."""
        slots = np.full(len(sources), -1)
        kept, heirs = np.unique(sources, return_index=True)
        slots[heirs[kept < len(slots)]] = kept[kept < len(slots)]
        moved, free = slots < 0, np.setdiff1d(np.arange(len(slots)), kept)
        slots[moved] = free
        if len(free):
            origin, target = (torch.as_tensor(s, device=self._device) for s in (sources[moved], free))
            for tail in (part[: self._step] for layer in self._tails for part in layer):
                tail.index_copy_(1, target, tail.index_select(1, origin))
        return slots

    def _attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        (rows, heads, _), (most_rows, steps) = key.shape, self._room
        if layer == len(self._tails):
            keys, values = (part.new_empty(steps, most_rows, heads, part.shape[-1]) for part in (key, value))
            self._tails.append((keys, values))
        # With steps outermost, a step's keys are written in one run, and unused room is never touched.
        keys, values = (part[: self._step + 1, :rows].permute(1, 2, 0, 3) for part in self._tails[layer])
        keys[:, :, self._step], values[:, :, self._step] = key, value

        query = query.unflatten(1, (heads, -1))  # [rows, kv heads, group, head width]
        from_prompt = value.new_empty(*query.shape[:3], value.shape[-1])
        log_total = query.new_empty(*query.shape[:3], 1, dtype=torch.float32)
        for block in self._blocks:
            from_prompt[block.rows], log_total[block.rows] = block.attend(layer, query)
        # In the softmax over prompt and tail, the whole prompt counts as one key whose score is log_total.
        weights = torch.cat([log_total, query @ keys.mT], -1).softmax(-1).to(value.dtype)
        return (weights[..., 1:] @ values).addcmul_(weights[..., :1], from_prompt).flatten(1, 2)

    def _run(self, attend: Attend, positions: Indices, inputs: Indices | Tensor) -> Tensor:
        """The last hidden state, [tokens, width], for token ids or for embeddings."""
        name = "inputs_embeds" if isinstance(inputs, Tensor) else "input_ids"
        feed = {name: inputs, "position_ids": positions}
        feed = {name: torch.as_tensor(part, device=self._device)[None] for name, part in feed.items()}
        hidden: Tensor = self._body(**feed, use_cache=False, attend=attend, layers=count(), home=self._device)[0]
        return hidden[0]

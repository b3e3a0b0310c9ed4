"""The fast path: a prompt's keys and values are stored once, and serve every row that grows from it.

The model's own code runs on one flat row of tokens with explicit positions, so no product is spent
on padding. Only attention needs to know which token belongs where, and that is replaced here.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from astray.models.interface import Indices, Tokens
from astray.models.memory import with_float64
from astray.models.sampling import exp_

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
    """From [prompts, heads, length, head width] to [prompts, length, heads, head width]."""
    attend, length = partial(scaled_dot_product_attention, scale=1.0, enable_gqa=True), query.shape[2]
    if not query.is_cpu or length > 512:
        return attend(query, key, value, is_causal=True).transpose(1, 2)
    # The CPU kernel skips masked keys only in runs of 512, so short prompts go in bands of queries.
    mask = query.new_full((length, length), -torch.inf).triu_(1)
    bands = [(slice(start, start + 64), slice(start + 64)) for start in range(0, length, 64)]
    outputs = (attend(query[:, :, a], key[:, :, b], value[:, :, b], mask[a, b]) for a, b in bands)
    return torch.cat([output.transpose(1, 2) for output in outputs], 1)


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
        self._nodes, self._first = self._tensor(nodes.ravel()), self._tensor(first)
        self._padding = self._tensor(np.where(np.arange(nodes.shape[1]) < lengths[:, None], 0, -np.inf).astype("f"))
        self._cache: list[tuple[Tensor, Tensor]] = []  # per layer, [prompts, kv heads, length, head width]

    def read(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        gathered = (part.index_select(0, self._nodes) for part in (query, key, value))
        query, key, value = (part.unflatten(0, self._padding.shape).transpose(1, 2) for part in gathered)
        self._cache.append((key.contiguous(), value.contiguous()))
        return _causal(query, *self._cache[-1]).flatten(0, 1).index_select(0, self._first)

    def seat(self, owners: Indices) -> Indices:
        """Arrange the rows that grew from these prompts in a [prompt, seat] grid, where -1 is an empty seat."""
        owned = self.members[:, None] == owners
        alive = owned.any(1)
        if alive.mean() <= 0.5:
            keep = self._tensor(alive.nonzero()[0])
            self._cache = [(key[keep], value[keep]) for key, value in self._cache]
            self.members, self._padding, owned = self.members[alive], self._padding[keep], owned[alive]
        prompts, rows = owned.nonzero()
        grid = np.full((len(owned), owned.sum(1).max(initial=0)), -1)
        grid[prompts, owned.cumsum(1)[prompts, rows] - 1] = rows
        return grid

    def attend(self, layer: int, query: Tensor) -> tuple[Tensor, Tensor]:
        """Attention of the seats to their prompts alone, and the log of its softmax's denominator.

        All three are [prompts, kv heads, seats · group, …].
        """
        key, value = self._cache[layer]
        scores = (query @ key.mT).float().add_(self._padding[:, None, None])
        top = scores.amax(-1, keepdim=True)
        weights = exp_(scores.sub_(top))
        total = weights.sum(-1, keepdim=True)
        return weights.div_(total).to(value.dtype) @ value, total.log_().add_(top)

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


def _seating(grids: Sequence[Indices], device: torch.device, heads: int) -> tuple[list[int], Tensor, Tensor]:
    """From [row, head] to [block, prompt, head, seat], both flat: each block's size, the way there and back."""
    seats = [grid[:, None] * heads + np.arange(heads)[:, None] for grid in grids]
    there = np.concatenate(seats, axis=None)
    back = np.argsort(there)[(there < 0).sum() :]
    to_seats, to_rows = (torch.as_tensor(way, device=device) for way in (there.clip(0), back))
    return [part.size for part in seats], to_seats, to_rows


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
        grids = [block.seat(self._owners) for block in self._blocks]
        self._blocks = [block for block, grid in zip(self._blocks, grids, strict=True) if grid.size]
        self._seating = cache(partial(_seating, [grid for grid in grids if grid.size], self._device))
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
        sizes, to_seats, to_rows = self._seating(heads)
        seated = query.flatten(0, 1).index_select(0, to_seats).split(sizes)
        found = [
            block.attend(layer, part.view(len(block.members), heads, -1, part.shape[-1]))
            for block, part in zip(self._blocks, seated, strict=True)
        ]
        from_prompt, log_total = (
            torch.cat([part.reshape(size, -1) for part, size in zip(parts, sizes, strict=True)])
            .index_select(0, to_rows)
            .view(*query.shape[:3], -1)
            for parts in zip(*found, strict=True)
        )
        # In the softmax over prompt and tail, the whole prompt counts as one key whose score is log_total.
        scores = torch.cat([part.movedim(-1, 0) for part in (log_total, query @ keys.mT)])
        weights = scores.softmax(0).movedim(0, -1).to(value.dtype)  # over a short last axis, a CPU is slow
        return (weights[..., 1:].contiguous() @ values).addcmul_(weights[..., :1], from_prompt).flatten(1, 2)

    def _run(self, attend: Attend, positions: Indices, inputs: Indices | Tensor) -> Tensor:
        """The last hidden state, [tokens, width], for token ids or for embeddings."""
        name = "inputs_embeds" if isinstance(inputs, Tensor) else "input_ids"
        feed = {name: inputs, "position_ids": positions}
        feed = {name: torch.as_tensor(part, device=self._device)[None] for name, part in feed.items()}
        hidden: Tensor = self._body(**feed, use_cache=False, attend=attend, layers=count(), home=self._device)[0]
        return hidden[0]

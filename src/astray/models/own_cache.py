"""The general path: one prompt at a time through the model's own cache, whatever that holds."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from astray.models.interface import Indices, Tokens
from astray.models.memory import with_float64


def cache_argument(module: Any) -> str:
    """What a model calls its cache, which goes by version and architecture."""
    accepted = inspect.signature(module.forward).parameters
    return next((name for name in ("cache", "past_key_values", "cache_params") if name in accepted), "cache")


def rope_switch(config: Any) -> int | None:
    """The length past which LongRoPE encodes every position anew, so that cached keys no longer hold."""
    rope = getattr(config.get_text_config(), "rope_parameters", None) or {}
    return rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None


class OwnRollouts:
    """`Rollouts` for what no shared path can serve, such as sliding windows, soft caps and recurrence.

    All rows have one length, so nothing is padded. The prompt is still read once.
    """

    def __init__(self, module: Any, prompt: Tokens) -> None:
        self._module, self._embed = module, module.get_input_embeddings()
        self._cache: Any = None
        self._cache_argument, accepted = cache_argument(module), inspect.signature(module.forward).parameters
        self._options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        tokens, self._encoded = torch.tensor([prompt], device=module.device), None
        if module.config.is_encoder_decoder:
            self._encoded = module.get_encoder()(input_ids=tokens)[0]
            tokens = tokens.new_tensor([[module.config.decoder_start_token_id]])
        self._switch = rope_switch(module.config) or 0
        self._history = self._embed(tokens) if len(prompt) <= self._switch else None
        self._run("input_ids", tokens)

    def advance(self, parents: Indices, tokens: Indices, embeddings: Tensor | None = None) -> None:
        rows, ids = (torch.as_tensor(part, device=self._module.device) for part in (parents, tokens[:, None]))
        name, inputs = ("input_ids", ids) if embeddings is None else ("inputs_embeds", embeddings[:, None])
        self._cache.reorder_cache(rows)
        if self._history is not None:
            self._history = torch.cat([self._history[rows], self._embed(ids) if embeddings is None else inputs], 1)
            if self._history.shape[1] > self._switch:
                name, inputs, self._history, self._cache = "inputs_embeds", self._history, None, None
        self._run(name, inputs)

    def logits(self, rows: Indices) -> Tensor:
        return self._logits[rows]

    def _run(self, name: str, values: Tensor) -> None:
        inputs: dict[str, Any] = {name: values}
        if self._encoded is not None:
            inputs = {f"decoder_{name}": values, "encoder_outputs": (self._encoded.expand(len(values), -1, -1),)}
        output = self._module(**inputs, **self._options, **{self._cache_argument: self._cache}, use_cache=True)
        self._cache = output.get(self._cache_argument)
        if self._cache is None:
            raise NotImplementedError("it keeps no cache. Is it a model that generates text?")
        self._logits = with_float64(output.logits[:, -1].float())


class SideBySide:
    """Several prompts' `OwnRollouts` as one."""

    def __init__(self, parts: Sequence[OwnRollouts]) -> None:
        self._parts = parts
        self._owners, self._places = np.arange(len(parts)), np.zeros(len(parts), np.intp)

    def advance(self, parents: Indices, tokens: Indices, embeddings: Tensor | None = None) -> None:
        self._owners, self._places = self._owners[parents], self._places[parents]
        for owner in np.unique(self._owners):
            own = np.flatnonzero(self._owners == owner)
            self._parts[owner].advance(self._places[own], tokens[own], None if embeddings is None else embeddings[own])
            self._places[own] = np.arange(len(own))

    def logits(self, rows: Indices) -> Tensor:
        return torch.cat([self._parts[self._owners[row]].logits(self._places[[row]]) for row in rows])

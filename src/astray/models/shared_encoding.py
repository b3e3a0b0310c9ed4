"""The fast path for an encoder-decoder: prompts are encoded once, end to end, and all rows decode in one batch.

The model's own cache holds the keys and values of that one long encoding. Only cross-attention needs to know
which part of it is a row's own prompt, and that is replaced here.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from astray.models import tuning
from astray.models.interface import Indices, Tokens
from astray.models.memory import with_float64
from astray.models.own_cache import cache_argument

ATTENTION = "astray-encoded"
Readers = list[tuple[Tensor, slice]]  # for each prompt, its rows and its part of the encoding


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, *, readers: Readers, **options: Any
) -> tuple[Tensor, None]:
    if module.is_causal:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    options.pop("position_bias", None)  # T5 passes zeros
    output = query.new_empty(len(query), 1, query.shape[1], value.shape[-1])
    for rows, span in readers:  # a prompt's rows stand where the tokens of one sequence would
        parts = query[rows].transpose(0, 2), key[:, :, span], value[:, :, span]
        output[rows] = sdpa_attention_forward(module, *parts, mask, **options)[0].transpose(0, 1)
    return output, None


AttentionInterface.register(ATTENTION, _attention)


class SharedEncoding:
    """Starts `EncodedRollouts`."""

    def __init__(self, module: Any) -> None:
        self._encoder, self._module = module.get_encoder(), tuning.twin(module)
        self._module.get_decoder().config._attn_implementation = ATTENTION

    def __call__(self, prompts: Sequence[Tokens], rows: int, steps: int) -> "EncodedRollouts":
        texts = (torch.tensor([prompt], device=self._module.device) for prompt in prompts)
        return EncodedRollouts(self._module, [self._encoder(input_ids=text)[0] for text in texts])


class EncodedRollouts:
    def __init__(self, module: Any, encodings: Sequence[Tensor]) -> None:
        self._module, self._encoded = module, torch.cat(list(encodings), 1)
        self._spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *(part.shape[1] for part in encodings)]))]
        self._owners = np.arange(len(encodings))
        self._cache: Any = None
        self._cache_argument = cache_argument(module)
        self._run(np.full(len(encodings), module.config.decoder_start_token_id))

    def advance(self, parents: Indices, tokens: Indices, embeddings: Tensor | None = None) -> None:
        assert embeddings is None  # only persistence has them, and it takes causal models alone
        self._owners = self._owners[parents]
        self._cache.self_attention_cache.reorder_cache(self._tensor(parents))
        self._run(tokens)

    def logits(self, rows: Indices) -> Tensor:
        return self._logits[rows]

    def _run(self, tokens: Indices) -> None:
        owners, name = self._owners, self._cache_argument
        readers = [(self._tensor(np.flatnonzero(owners == owner)), self._spans[owner]) for owner in np.unique(owners)]
        inputs = {"decoder_input_ids": self._tensor(tokens[:, None]), "encoder_outputs": (self._encoded,)}
        output = self._module(**inputs, **{name: self._cache}, readers=readers, use_cache=True)
        self._cache, self._logits = output[name], with_float64(output.logits[:, -1].float())

    def _tensor(self, array: Indices) -> Tensor:
        return torch.as_tensor(array, device=self._module.device)

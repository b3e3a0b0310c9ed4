"""The general path: one prompt at a time through the model's own cache, whatever that holds."""

import inspect
from typing import Any

import torch
from torch import Tensor

from astray.models.interface import Indices, Tokens

CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params")  # by version and architecture


class OwnRollouts:
    """`Rollouts` for what the shared cache cannot serve: sliding windows, soft caps, recurrence, encoders.

    All rows have one length, so nothing is padded. The prompt is still read once.
    """

    def __init__(self, module: Any, prompt: Tokens) -> None:
        self._module = module
        self._cache: Any = None
        accepted = inspect.signature(module.forward).parameters
        self._cache_argument = next((name for name in CACHE_ARGUMENTS if name in accepted), None)
        self._options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        tokens, self._encoded = torch.tensor([prompt], device=module.device), None
        if module.config.is_encoder_decoder:
            self._encoded = module.get_encoder()(input_ids=tokens)[0]
            tokens = tokens.new_tensor([[module.config.decoder_start_token_id]])
        self._run("input_ids", tokens)

    def advance(self, parents: Indices, tokens: Indices, embeddings: Tensor | None = None) -> None:
        device = self._module.device
        self._cache.reorder_cache(torch.as_tensor(parents, device=device))
        if embeddings is None:
            self._run("input_ids", torch.as_tensor(tokens, device=device)[:, None])
        else:
            self._run("inputs_embeds", embeddings[:, None])

    def logits(self, rows: Indices) -> Tensor:
        return self._logits[rows]

    def _run(self, name: str, values: Tensor) -> None:
        if self._cache_argument is None:
            raise NotImplementedError("it has no cache that can be forked")
        inputs: dict[str, Any] = {name: values}
        if self._encoded is not None:
            inputs = {
                f"decoder_{name}": values,
                "encoder_outputs": (self._encoded.expand(len(values), -1, -1),),
            }
        output = self._module(**inputs, **self._options, **{self._cache_argument: self._cache}, use_cache=True)
        self._cache = output[self._cache_argument]
        self._logits: Tensor = output.logits[:, -1].float()

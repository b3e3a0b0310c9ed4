"""A transformers model behind the `Model` protocol: which path serves it, and how much fits in a batch."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from astray.base import InputError, RunError, first_line
from astray.models import memory, tuning
from astray.models.identity import ModelId
from astray.models.inspection import Interior
from astray.models.interface import Indices, Rollouts, Tokenizer, Tokens
from astray.models.own_cache import OwnRollouts, SideBySide, rope_switch
from astray.models.shared_cache import ATTENTION, MOST_PADDING, SharedRollouts
from astray.models.shared_encoding import SharedEncoding

TRIAL_PROMPT = (3, 1, 4, 1)
BYSTANDER = (2, 7, 1)  # shares the trial's batch, and must leave no trace in it
TRIAL_TAILS = np.array([[5, 2], [2, 0]])


class Engine:
    """Takes `module` over: pass a `tuning.twin` of a model that somebody else still uses."""

    @torch.inference_mode()
    def __init__(self, module: Any, tokenizer: Tokenizer, identity: ModelId, *, pack: bool = True) -> None:
        self.tokenizer, self.identity = tokenizer, identity
        config = module.config.get_text_config()
        self.context_window = context_window(config)
        memory.prepare()
        self.memory = memory.for_batches(module)
        """Bytes that one batch's cache may take."""
        self.most_rows = 8192 if module.device.type == "cuda" else 1024
        self._token_bytes = _cached_numbers_per_token(config) * module.dtype.itemsize
        self._logit_bytes = 4 * config.vocab_size

        self._module = module.eval()
        if module.dtype != torch.float32:
            module.set_output_embeddings(tuning.Float32Head(module.get_output_embeddings()))
        trial = _trial(module)
        expected, head_is_last = _uncached(module, trial)
        if pack and tuning.gains_from_packing(module):
            tuning.pack(module, trial)
        self._body = tuning.twin(module.base_model)
        self._body.config._attn_implementation = ATTENTION

        self._shared: Callable[[Sequence[Tokens], int, int], Rollouts]
        if module.config.is_encoder_decoder:
            self._shared = SharedEncoding(module)  # a window could crop its one long encoding
            fits = module.config._attn_implementation == "sdpa" and _reach(config) == sys.maxsize
        else:
            self._shared = partial(SharedRollouts, self._body, module.get_output_embeddings())
            fits = head_is_last and module._supports_attention_backend
        self.reach = _reach(config) if fits else 0
        """The longest sequence that the shared path serves."""
        if self.reach and self._fault(lambda: self._shared([TRIAL_PROMPT, BYSTANDER], *TRIAL_TAILS.shape), expected):
            self.reach = 0
        if not self.reach and (fault := self._fault(lambda: OwnRollouts(module, TRIAL_PROMPT), expected)):
            raise InputError(f"{identity.name} cannot be run a token at a time: {fault}")

    def batches(self, prompts: Sequence[Tokens], width: int, steps: int) -> list[slice]:
        starts, used = [0], 0.0
        for index, prompt in enumerate(prompts):
            previous = prompts[max(index - 1, 0)]
            if len(prompt) + steps <= self.reach:
                once, each = MOST_PADDING * len(prompt) * self._token_bytes, steps * self._token_bytes
                each += self._module.config.is_encoder_decoder * self._logit_bytes  # made for all rows at once
            else:  # forking copies the model's own cache
                once, each = 0, 2 * (len(prompt) + steps) * self._token_bytes + self._logit_bytes
            used += width * each + (once if index == 0 or prompt != previous else 0)
            alone = prompt != previous and max(len(prompt), len(previous)) + steps > self.reach
            if index and (alone or used > self.memory or (index + 1 - starts[-1]) * width > self.most_rows):
                starts.append(index)
                used = width * each + once
        return [slice(a, b) for a, b in zip(starts, [*starts[1:], len(prompts)], strict=True) if a < b]

    def start(self, prompts: Sequence[Tokens], rows: int, steps: int) -> Rollouts:
        if max(map(len, prompts)) + steps <= self.reach:
            memory.release()
            return self._shared(prompts, rows, steps)
        parts = [OwnRollouts(self._module, prompt) for prompt in prompts]
        return parts[0] if len(parts) == 1 else SideBySide(parts)

    def shrink(self, error: Exception) -> bool:
        """Halve the batches, if `error` says that memory ran out."""
        if not memory.ran_out(error):
            return False
        if self.most_rows == 1:
            raise RunError("There is not enough memory for even one prompt at a time") from error
        self.memory, self.most_rows = self.memory / 2, self.most_rows // 2
        memory.clear()
        return True

    def embed(self, tokens: Indices) -> Tensor:
        embeddings: Tensor = self._module.get_input_embeddings()(torch.as_tensor(tokens, device=self._module.device))
        return embeddings

    def inspect(self) -> Interior | None:
        if self._module.device.type == "mps" or len({weight.device for weight in self._module.parameters()}) > 1:
            return None  # inspection works in float64, on one device
        return Interior.of(self._module, self._body, _trial(self._module))

    def _fault(self, start: Callable[[], Rollouts], expected: Tensor) -> str | None:
        """Why a path, forked and advanced, does not give the logits of the stock model; None if it does."""
        rows = np.arange(len(TRIAL_TAILS))
        try:
            rollouts = start()
            for step, tokens in enumerate(TRIAL_TAILS.T):
                rollouts.advance(rows if step else 0 * rows, tokens)
            error = (rollouts.logits(rows).cpu().log_softmax(-1) - expected.log_softmax(-1)).abs().max()
        except Exception as failure:  # any architecture's code runs here
            return first_line(failure)
        spread = (expected - expected.mean(-1, keepdim=True)).abs().max()
        tolerance = 1e-3 if self.identity.dtype == "float32" else 0.25
        return None if error <= tolerance * spread + 1e-5 else f"its cache moves the logits by {error:.2g}"


def context_window(config: Any) -> int | None:
    windows = (getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
    return next(filter(None, windows), None)


def _trial(module: Any) -> dict[str, Tensor]:
    inputs = {"input_ids": [[*TRIAL_PROMPT, *tail] for tail in TRIAL_TAILS]}
    if module.config.is_encoder_decoder:
        replies = [[module.config.decoder_start_token_id, *tail] for tail in TRIAL_TAILS]
        inputs = {"input_ids": [[*TRIAL_PROMPT]] * len(replies), "decoder_input_ids": replies}
    return {name: torch.tensor(tokens, device=module.device) for name, tokens in inputs.items()}


def _uncached(module: Any, inputs: dict[str, Tensor]) -> tuple[Tensor, bool]:
    """The stock model's last logits, and whether they are its head's own: not capped or scaled after it."""
    from_head = []
    with module.get_output_embeddings().register_forward_hook(lambda *call: from_head.append(call[-1].clone())):
        logits = module(**inputs, use_cache=False).logits
    return logits[:, -1].float().cpu(), bool(from_head) and torch.equal(from_head[-1].cpu(), logits.cpu())


def _reach(config: Any) -> int:
    """Up to this length, every layer is plain causal attention and positions ignore the rest of the batch."""
    if not set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}:
        return 0
    limits = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
    return int(min(filter(None, [*limits, rope_switch(config)]), default=sys.maxsize))


def _cached_numbers_per_token(config: Any) -> int:
    heads = getattr(config, "num_attention_heads", None) or 1
    head_width = getattr(config, "head_dim", None) or config.hidden_size // heads
    return int(2 * config.num_hidden_layers * (getattr(config, "num_key_value_heads", None) or heads) * head_width)

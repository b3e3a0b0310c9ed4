"""The inspect capability: a model's blocks, what passes between them, and the sizes of its weights."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, partial, reduce
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import torch
from torch import Tensor, nn

from astray.models import tuning
from astray.models.interface import Indices, Rollouts
from astray.models.shared_cache import SharedRollouts

GRAM_ROWS = 4096  # of the head at a time, so that it is never copied whole to float64


@runtime_checkable
class Inspectable(Protocol):
    def inspect(self) -> "Interior | None":
        """None if the model does not expose its blocks."""


class Norm(NamedTuple):
    """LayerNorm, or RMSNorm: x ↦ γ ⊙ x/σ(x) + β, where only LayerNorm centres x first."""

    name: str
    scale: float
    """‖γ‖∞."""
    epsilon: float
    radius: float
    """No output is longer: ‖γ‖∞·√d + ‖β‖."""
    centres: bool


class Linear(NamedTuple):
    gain: float
    """‖W‖₂."""
    offset: float
    """The length of the bias."""


class Activation(NamedTuple):
    """Acts on each coordinate, and never makes one larger."""

    slope: float


Chain = tuple[Norm | Linear | Activation, ...]


class Block(NamedTuple):
    """Two residual branches, as chains of layers: softmax attention, and an MLP that may be gated."""

    to_attention: Chain
    query: Chain
    key: Chain
    value: Chain
    from_attention: Chain
    to_mlp: Chain
    hidden: Chain
    gated: Chain
    """Multiplies `hidden`, coordinate by coordinate. Empty in a plain MLP."""
    from_mlp: Chain
    score_scale: float
    group: int
    """Query heads for each key head."""


def _family(attention: str, query: str, key: str, value: str, out: str, **rest: str) -> dict[str, str]:
    named = {"query": query, "key": key, "value": value, "from_attention": out}
    return {role: f"{attention}.{name}" for role, name in named.items()} | rest


# The layers of each chain of a `Block`, by their names in a transformers block. A fused projection stands for
# each of its parts, whose norms are no larger than its own.
_PRE_NORM = {"to_attention": "input_layernorm", "to_mlp": "post_attention_layernorm"}
_LLAMA = _family("self_attn", "q_proj", "k_proj", "v_proj", "o_proj", **_PRE_NORM) | {
    "hidden": "mlp.gate_proj mlp.act_fn",
    "gated": "mlp.up_proj",
    "from_mlp": "mlp.down_proj",
}
_HEAD_NORMS = {"query": "self_attn.q_proj self_attn.q_norm", "key": "self_attn.k_proj self_attn.k_norm"}
_GEMMA = _LLAMA | {
    "from_attention": "self_attn.o_proj post_attention_layernorm",
    "to_mlp": "pre_feedforward_layernorm",
    "from_mlp": "mlp.down_proj post_feedforward_layernorm",
}
LAYOUTS = {
    "gpt2": _family("attn", "c_attn", "c_attn", "c_attn", "c_proj", to_attention="ln_1", to_mlp="ln_2")
    | {"hidden": "mlp.c_fc mlp.act", "gated": "", "from_mlp": "mlp.c_proj"},
    "gpt_neox": _family("attention", "query_key_value", "query_key_value", "query_key_value", "dense", **_PRE_NORM)
    | {"hidden": "mlp.dense_h_to_4h mlp.act", "gated": "", "from_mlp": "mlp.dense_4h_to_h"},
    "phi3": _family("self_attn", "qkv_proj", "qkv_proj", "qkv_proj", "o_proj", **_PRE_NORM)
    | {"hidden": "mlp.gate_up_proj mlp.activation_fn", "gated": "mlp.gate_up_proj", "from_mlp": "mlp.down_proj"},
    "llama": _LLAMA,
    "mistral": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA | _HEAD_NORMS,
    "gemma2": _GEMMA,
    "gemma3_text": _GEMMA | _HEAD_NORMS,
}
SLOPES = {  # the steepest slope of each activation, rounded up
    **dict.fromkeys(("GELU", "GELUActivation", "GELUTanh", "NewGELUActivation", "FastGELUActivation"), 1.13),
    **dict.fromkeys(("SiLU", "SiLUActivation"), 1.1),
    "ReLU": 1.0,
}

Tap = tuple[str, Callable[[Tensor, Tensor], Tensor]]
"""A layer's name, and what to keep of its input and output."""


class Watched:
    """`Rollouts` that keep what some layers saw at the last step."""

    def __init__(self, rollouts: Rollouts, body: nn.Module, taps: Sequence[Tap]) -> None:
        self._rollouts, self._body, self._taps = rollouts, body, taps

    def advance(self, parents: Indices, tokens: Indices, embeddings: Tensor | None = None) -> None:
        with _tapping(self._body, self._taps, len(parents)) as seen:
            self._rollouts.advance(parents, tokens, embeddings)
        self._seen = torch.stack(seen, 1)

    def logits(self, rows: Indices) -> Tensor:
        return self._rollouts.logits(rows)

    def seen(self, rows: Indices) -> Tensor:
        """[rows, taps, width]."""
        return self._seen[self._rollouts.slots[rows] if isinstance(self._rollouts, SharedRollouts) else rows]


class Interior:
    """`shared_body` is the twin of `module.base_model` that the shared cache runs."""

    def __init__(self, module: Any, shared_body: nn.Module, trial: dict[str, Tensor]) -> None:
        self._module, self._shared_body, self._body = module, shared_body, module.base_model
        self._config = module.config.get_text_config()
        self.depth: int = self._config.num_hidden_layers
        self._called = _outputs(self._body, lambda: module(**trial, use_cache=False))
        lists = ((name, part) for name, part in self._body.named_modules() if isinstance(part, nn.ModuleList))
        self._stack = next(name for name, part in lists if len(part) == self.depth and f"{name}.0" in self._called)
        self._blocks = [f"{self._stack}.{index}" for index in range(self.depth)]
        self._states: list[Tap] = [(self._blocks[0], lambda x, y: x), *((b, lambda x, y: y) for b in self._blocks)]
        self._readout = tuning.twin(module)

        with _tapping(self._body, self._states, len(trial["input_ids"])) as states:
            logits = module(**trial, use_cache=False).logits[:, -1].float()
        tolerance = 1e-3 if self._body.dtype == torch.float32 else 0.1
        if not (self.decode(torch.stack(states)[-1]) - logits).abs().max() <= tolerance * logits.std() + 1e-5:
            raise NotImplementedError("the logits do not follow from the last block's output")

    @classmethod
    @torch.inference_mode()
    def of(cls, module: Any, shared_body: nn.Module, trial: dict[str, Tensor]) -> Self | None:
        try:
            return cls(module, shared_body, trial)
        except Exception:  # any architecture's code runs here
            return None

    def watch_states(self, rollouts: Rollouts) -> Watched:
        """Keeps the first block's input, then each block's output."""
        return self._watch(rollouts, self._states)

    def watch_spreads(self, rollouts: Rollouts) -> Watched:
        """Keeps σ(x) of each of `norms`, stage by stage."""
        return self._watch(rollouts, [(norm.name, partial(_spread, norm)) for stage in self.norms for norm in stage])

    def decode(self, states: Tensor) -> Tensor:
        """The logits if the last block had given `states`, [rows, width].

        The model's own code runs with its blocks skipped, so its final norm, head, caps and scales all apply.
        """
        usual = self._called[self._blocks[-1]]
        given = states[:, None] if isinstance(usual, Tensor) else (states[:, None], *usual[1:])
        for block in self._readout.base_model.get_submodule(self._stack):
            block.forward = lambda *inputs, **options: given
        anything = torch.zeros((len(states), 1), dtype=torch.long, device=states.device)
        logits: Tensor = self._readout(input_ids=anything, use_cache=False).logits[:, -1].float()
        return logits

    @cached_property
    def norms(self) -> list[list[Norm]]:
        """The norms of each stage: each block's own, and then the final one. Empty unless every stage has some."""
        found = [norm for name in self._called if (norm := read_norm(name, self._body.get_submodule(name)))]
        stages = [[norm for norm in found if norm.name.rpartition(".")[0] == block] for block in self._blocks]
        stages.append([norm for norm in found if not norm.name.startswith(f"{self._stack}.")][-1:])
        return stages if all(stages) else []

    def blocks(self) -> list[Block] | None:
        """None for an architecture that is not in `LAYOUTS`, or whose layers are not the ones listed there."""
        layout = LAYOUTS.get(self._module.config.model_type)
        try:
            return [self._block(name, layout) for name in self._blocks] if layout and self.norms else None
        except (NotImplementedError, AttributeError):
            return None

    def head_gram(self) -> Tensor | None:
        """WᵀW in float64, for the head's weight W. None if the head is no linear layer."""
        if (head := tuning.affine(self._module.get_output_embeddings())) is None:
            return None
        return reduce(torch.add, (_gram(rows.double().T) for rows in head[0].split(GRAM_ROWS)))

    @property
    def head_share(self) -> float:
        """About how much of a step's arithmetic goes into the head."""
        stack = self._body.get_submodule(self._stack)
        packed = (layer.packed for layer in stack.modules() if isinstance(layer, tuning.PackedLinear))
        head: int = self._config.vocab_size * self._config.hidden_size
        return head / (head + sum(weight.numel() for weight in (*stack.parameters(), *packed)))

    def _watch(self, rollouts: Rollouts, taps: Sequence[Tap]) -> Watched:
        return Watched(rollouts, self._shared_body if isinstance(rollouts, SharedRollouts) else self._body, taps)

    def _block(self, name: str, layout: dict[str, str]) -> Block:
        read = cache(lambda part: _read_layer(f"{name}.{part}", self._body.get_submodule(f"{name}.{part}")))
        chains: dict[str, Any] = {role: tuple(map(read, parts.split())) for role, parts in layout.items()}
        attention = self._body.get_submodule(f"{name}.{layout['value'].partition('.')[0]}")
        # Some rotary embeddings also lengthen the queries and the keys.
        rotary = vars(getattr(self._body, "rotary_emb", attention))
        stretch = max([1, *(value for key, value in rotary.items() if key.endswith("attention_scaling"))])
        group = getattr(attention, "num_key_value_groups", 1)
        return Block(**chains, score_scale=attention.scaling * stretch**2, group=group)


@torch.inference_mode()
def read_norm(name: str, layer: nn.Module) -> Norm | None:
    """γ and β are read from what the layer does, since some scale by 1 + γ. None if it does anything else."""
    epsilon = getattr(layer, "eps", None) or getattr(layer, "variance_epsilon", None)
    weight = getattr(layer, "weight", None)
    if not (epsilon and type(layer).__name__.endswith(("LayerNorm", "RMSNorm")) and isinstance(weight, Tensor)):
        return None
    if weight.ndim != 1 or len(weight) < 2:
        return None
    layer, positions = copy.deepcopy(layer).float(), torch.arange(len(weight), device=weight.device)
    wave = 1 - 2.0 * (positions % 2)
    inputs = torch.stack([0 * wave, wave, 1 + positions.cos()])
    shift, at_wave, at_other = layer(inputs)
    for centres in (True, False):
        moved = inputs - centres * inputs.mean(1, keepdim=True)
        standard = moved * (moved.square().mean(1, keepdim=True) + epsilon).rsqrt()
        scale = (at_wave - shift) / standard[1]
        largest = scale.abs().max().item()
        if torch.allclose(scale * standard[2] + shift, at_other, rtol=1e-4, atol=1e-4 * largest):
            return Norm(name, largest, epsilon, largest * len(weight) ** 0.5 + shift.norm().item(), centres)
    return None


def _read_layer(name: str, layer: nn.Module) -> Norm | Linear | Activation:
    if found := tuning.affine(layer):
        weight, bias = found
        return Linear(_spectral_norm(weight.float()), 0.0 if bias is None else bias.float().norm().item())
    if norm := read_norm(name, layer):
        return norm
    if slope := SLOPES.get(type(layer).__name__):
        return Activation(slope)
    raise NotImplementedError(f"{name} is a {type(layer).__name__}")


def _spectral_norm(weight: Tensor) -> float:
    """From the whole spectrum of the smaller Gram matrix: power iteration would only give a lower bound."""
    wide = weight if weight.shape[0] <= weight.shape[1] else weight.T
    return float(torch.linalg.eigvalsh(_gram(wide))[-1].clamp(min=0).sqrt())


def _gram(rows: Tensor) -> Tensor:
    if not rows.is_cpu:
        return rows @ rows.T
    array = rows.numpy(force=True)
    return torch.from_numpy(array @ array.T)  # NumPy sees the symmetry, which halves the work


def _spread(norm: Norm, inputs: Tensor, outputs: Tensor) -> Tensor:
    x = inputs.float()
    x = x - x.mean(-1, keepdim=True) if norm.centres else x
    return (x.square().mean(-1, keepdim=True) + norm.epsilon).sqrt()


def _outputs(body: nn.Module, run: Callable[[], object]) -> dict[str, Any]:
    """The output of each layer that `run` passes through, in the order of their ends. Some layers are never used."""
    found: dict[str, Any] = {}
    with ExitStack() as hooks:
        for name, layer in body.named_modules():
            hooks.enter_context(layer.register_forward_hook(lambda *call, name=name: found.update({name: call[-1]})))
        run()
    return found


@contextmanager
def _tapping(body: nn.Module, taps: Sequence[Tap], rows: int) -> Iterator[list[Tensor]]:
    """Fills a list with what each tap keeps at each row's last position: [rows, width]."""
    seen = [torch.empty(0)] * len(taps)

    def keep(index: int, layer: nn.Module, inputs: tuple[Any, ...], options: dict[str, Any], output: Any) -> None:
        x, y = inputs[0] if inputs else options["hidden_states"], output if isinstance(output, Tensor) else output[0]
        kept = taps[index][1](x, y)
        seen[index] = kept.reshape(rows, -1, kept.shape[-1])[:, -1].clone()

    with ExitStack() as hooks:
        for index, (name, _) in enumerate(taps):
            hooks.enter_context(body.get_submodule(name).register_forward_hook(partial(keep, index), with_kwargs=True))
        yield seen

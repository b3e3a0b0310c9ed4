"""Faster or more exact stand-ins for a model's layers, put into a copy that shares its weights."""

import copy
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from astray.models import memory

# With AVX2 alone, the plain product is about an eighth faster than the packed one from this many rows on,
MANY_ROWS = 512
MOST_BYTES_TWICE = 6e8  # which is worth a second copy of the weights while they are small.


def twin(module: Any) -> Any:
    """A copy whose layers and configuration can be changed freely. It costs no memory for weights."""
    return copy.deepcopy(module, {id(tensor): tensor for tensor in chain(module.parameters(), module.buffers())})


class PackedLinear(nn.Module):
    """A linear layer whose weight is laid out for oneDNN once, and not again in every product.

    With `keep_plain`, the weight is also kept as it was, for products of many rows.
    """

    packed: Tensor
    weight: Tensor
    bias: Tensor | None

    def __init__(self, weight: Tensor, bias: Tensor | None, *, keep_plain: bool) -> None:
        super().__init__()
        weight, self._keep_plain = weight.detach(), keep_plain
        self.register_buffer("packed", torch.ops.mkldnn._reorder_linear_weight(weight.contiguous(), 256))
        self.register_buffer("bias", None if bias is None else bias.detach().clone())
        # Model code reads the weight's type and device. Any product with the empty one fails on its shape.
        self.register_buffer("weight", weight if keep_plain else weight.new_empty(0))

    def forward(self, inputs: Tensor) -> Tensor:
        if self._keep_plain and inputs.numel() >= MANY_ROWS * inputs.shape[-1]:
            return nn.functional.linear(inputs, self.weight, self.bias)
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")
        return outputs


class Float32Head(nn.Module):
    """The output layer in float32. In bfloat16, logits near 20 are 0.125 apart, and close ones would tie."""

    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self._head = copy.deepcopy(head).float()
        self.weight = self._head.weight

    def forward(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self._head(hidden.float())
        return logits


def affine(layer: nn.Module) -> tuple[Tensor, Tensor | None] | None:
    """A linear layer's weight, [outputs, inputs], and its bias, however they are stored. None for any other layer."""
    if isinstance(layer, Float32Head):
        return affine(layer._head)
    if isinstance(layer, PackedLinear):
        return layer.weight if layer.weight.numel() else layer.packed.to_dense(), layer.bias
    if type(layer) is Conv1D:
        return layer.weight.T, layer.bias
    return (layer.weight, layer.bias) if type(layer) is nn.Linear else None


def gains_from_packing(module: Any) -> bool:
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    return on_x86 and module.device.type == "cpu" and module.dtype == torch.float32


def pack(module: Any, sample: dict[str, Tensor]) -> None:
    """Swap layers in place, one by one, so that a weight that nobody else holds is freed at once.

    Only layers that `sample` passes through are swapped: some models use a layer just to hold a weight.
    """
    called: set[str] = set()
    hooks = [
        layer.register_forward_hook(lambda *_, name=name: called.add(name)) for name, layer in module.named_modules()
    ]
    module(**sample, use_cache=False)
    for hook in hooks:
        hook.remove()
    both = torch.backends.cpu.get_cpu_capability() == "AVX2" and module.get_memory_footprint() <= MOST_BYTES_TWICE
    for name in sorted(called):
        layer = module.get_submodule(name)
        if type(layer) is nn.Linear:
            module.set_submodule(name, PackedLinear(layer.weight, layer.bias, keep_plain=both))
        elif type(layer) is Conv1D:
            module.set_submodule(name, PackedLinear(layer.weight.T, layer.bias, keep_plain=both))
        elif type(layer) is NewGELUActivation:
            module.set_submodule(name, nn.GELU("tanh"))  # the same formula in one pass
    if not both:
        _leave_the_file(module)


def _leave_the_file(module: nn.Module) -> None:
    """Copy what little was not packed. While one tensor points into the weights' file, all of it stays mapped."""
    left, packed = (sum(tensor.numel() for tensor in kind) for kind in (module.parameters(), module.buffers()))
    if left < packed / 2:
        memory.release()  # this is the peak of loading: the file, the packed weights and these copies
        for layer in module.modules():
            for name, parameter in list(layer.named_parameters(recurse=False)):
                setattr(layer, name, nn.Parameter(parameter.clone(), requires_grad=False))

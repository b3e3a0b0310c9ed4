"""Faster or more exact stand-ins for a model's layers, put into a copy that shares its weights."""

import copy
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D


def twin(module: Any) -> Any:
    """A copy whose layers and configuration can be changed freely. It costs no memory for weights."""
    return copy.deepcopy(module, {id(tensor): tensor for tensor in chain(module.parameters(), module.buffers())})


class PackedLinear(nn.Module):
    """A linear layer whose weight is laid out for oneDNN once, and not again in every product."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), 256)
        self.register_buffer("packed", packed)
        self.register_buffer("bias", None if bias is None else bias.detach().clone())
        # Model code reads the weight's type and device. Any product with this stand-in fails on its shape.
        self.weight = weight.new_empty(0)

    def forward(self, inputs: Tensor) -> Tensor:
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


def gains_from_packing(module: Any) -> bool:
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    return on_x86 and module.device.type == "cpu" and module.dtype == torch.float32


def pack(module: nn.Module, sample: dict[str, Tensor]) -> None:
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
    for name in sorted(called):
        layer = module.get_submodule(name)
        if type(layer) is nn.Linear:
            module.set_submodule(name, PackedLinear(layer.weight, layer.bias))
        elif type(layer) is Conv1D:
            module.set_submodule(name, PackedLinear(layer.weight.T, layer.bias))
        elif type(layer) is NewGELUActivation:
            module.set_submodule(name, nn.GELU("tanh"))  # the same formula in one pass

"""Load the model that a protocol declares."""

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from astray.base import InputError
from astray.runs.protocol import Protocol

if TYPE_CHECKING:
    from astray.models.interface import Model

P = TypeVar("P", bound=Protocol)
PLANTED = "planted:"


def load_declared(
    model: Any,
    tokenizer: Any,
    device: str | None,
    dtype: str | None,
    protocol: P,
    planted: Mapping[str, Callable[[], "Model"]],
    *,
    weights: bool,
) -> tuple["Model", P]:
    """Load the model given, or else the protocol's, which must then be exactly the one that it declares.

    `planted` makes the audit's own planted models. Without `weights`, a model can only check prompts.
    """
    pinned = protocol.model if model is None else None
    if model is None and pinned is None:
        raise InputError("Name a model: --model NAME, such as HuggingFaceTB/SmolLM2-135M-Instruct.")
    if pinned:
        model, dtype = pinned.name, dtype or pinned.dtype

    if isinstance(model, str) and model.startswith(PLANTED):
        if (make := planted.get(model.removeprefix(PLANTED))) is None:
            names = ", ".join(PLANTED + name for name in planted)
            raise InputError(f"The {protocol.audit} audit has no model {model}. It has {names}.")
        loaded = make()
    else:
        from astray.models import loading

        unloaded = not weights and isinstance(model, str | os.PathLike)
        loaded = (loading.outline if unloaded else loading.load_model)(model, tokenizer, device, dtype)
    for part in ("revision", "tokenizer") if weights else ():
        if (declared := getattr(pinned, part, None)) not in (None, found := getattr(loaded.identity, part)):
            raise InputError(f"The protocol declares the model's {part} {declared}, but it is now {found}.")
    return loaded, protocol.changed(model=loaded.identity)

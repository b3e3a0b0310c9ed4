"""Load the model that a protocol declares."""

from typing import TYPE_CHECKING, Any, TypeVar

from astray.base import InputError
from astray.runs.protocol import Protocol

if TYPE_CHECKING:
    from astray.models.interface import Model

P = TypeVar("P", bound=Protocol)


def load_declared(model: Any, tokenizer: Any, device: str | None, dtype: str | None, protocol: P) -> tuple["Model", P]:
    """Load the model given, or else the protocol's, which must then be exactly the one that it declares."""
    pinned = protocol.model if model is None else None
    if model is None and pinned is None:
        raise InputError("Name a model: --model NAME, such as HuggingFaceTB/SmolLM2-135M-Instruct.")

    from astray.models.loading import load_model

    if pinned:
        model, dtype = pinned.name, dtype or pinned.dtype
    loaded = load_model(model, tokenizer, device, dtype)
    for part in ("revision", "tokenizer"):
        if (declared := getattr(pinned, part, None)) not in (None, found := getattr(loaded.identity, part)):
            raise InputError(f"The protocol declares the model's {part} {declared}, but it is now {found}.")
    return loaded, protocol.changed(model=loaded.identity)

"""Which model a run measured. Part of every protocol, so it imports no model code."""

from typing import Literal

from astray.base import Record

Precision = Literal["float32", "bfloat16", "float16"]
Style = Literal["chat", "base", "encoder-decoder"]


class ModelId(Record):
    """A protocol file may give the name alone. What it gives besides, the loaded model must match."""

    name: str
    revision: str | None = None
    """The hub's commit, or a hash of the weights for a local folder or a model that was already loaded."""
    tokenizer: str | None = None
    """A hash of the vocabulary and the chat template."""
    dtype: Precision = "float32"

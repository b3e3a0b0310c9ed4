"""Which model a run measured. Part of every protocol, so it imports no model code."""

from typing import Literal

from astray.base import Record

Precision = Literal["float32", "bfloat16", "float16"]


class ModelId(Record):
    name: str
    revision: str
    """The hub's commit, or a hash of the weights for a local folder or a model that was already loaded."""
    tokenizer: str
    """A hash of the vocabulary and the chat template."""
    dtype: Precision

"""Which model a run measured. Part of every protocol, so it imports no model code."""

from typing import Literal

from astray.base import Record

Precision = Literal["float32", "bfloat16", "float16"]
Style = Literal["chat", "base", "encoder-decoder"]
Endpoint = Literal["chat", "completions"]


class Serving(Record):
    """What the preflight found out about a server."""

    url: str
    endpoint: Endpoint
    continues: bool
    """Whether it continues a pre-filled reply. If not, the model is asked to open its reply with the cue."""
    top_logprobs: int
    """The alternatives that it delivers for each token: M."""
    counts_tokens: bool
    """Whether it reports a prompt's length, without which a silent cut cannot be seen."""
    unset: tuple[str, ...]
    """The settings that it refuses or ignores. Its own defaults hold for those."""


class ModelId(Record):
    """A protocol file may give the name alone. What it gives besides, the loaded model must match."""

    name: str
    revision: str | None = None
    """The hub's commit, a hash of the weights of a folder or a loaded model, or the name that a server answers with."""
    tokenizer: str | None = None
    """A hash of the vocabulary and the chat template."""
    dtype: Precision | None = "float32"
    server: Serving | None = None

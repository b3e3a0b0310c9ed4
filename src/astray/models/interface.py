"""What an audit may ask of a model. Generating and scoring are built on this in `decoding`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from astray.base import InputError, RunError
from astray.models.identity import ModelId, Style

if TYPE_CHECKING:
    from torch import Tensor

Tokens = tuple[int, ...]
Indices = NDArray[np.intp]


class Encoded(NamedTuple):
    """A prompt exactly as the model gets it."""

    text: str
    tokens: Tokens
    turns: tuple[str, ...] = ()
    """What a server gets in place of tokens: the user's and the model's turns in alternation."""


class Force(NamedTuple):
    """A continuation to score."""

    prompt: Tokens
    tokens: Tokens


class Framer(Protocol):
    """As much of a tokenizer as making prompts needs."""

    @property
    def style(self) -> Style: ...

    def frame(self, message: str, cue: str, *, think: bool = False) -> Encoded:
        """A user's message in the model's own format, and the opening of the reply."""

    def converse(self, turns: Sequence[str], cue: str) -> Encoded:
        """The user's and the model's turns in alternation, the user's first and last, and the opening of the reply."""

    def spans(self, text: str) -> Sequence[tuple[int, int]]:
        """Where each token of a text starts and ends."""


class Tokenizer(Framer, Protocol):
    end_tokens: frozenset[int]
    end_of_text: Tokens
    """What an encoder-decoder model writes after its answer."""

    def encode(self, text: str) -> Encoded:
        """Plain text for the model to continue."""

    def append(self, prompt: Encoded, text: str) -> Encoded:
        """A causal model's prompt with more text after it."""

    def force(self, prompt: Encoded, texts: Sequence[str]) -> list[Force]:
        """Each text as a continuation, all from one prompt. A token that spans both belongs to the text."""

    def continuation(self, context: Tokens, tokens: Tokens) -> str:
        """The text that `tokens` add to `context`."""


class Rollouts(Protocol):
    """Sequences that grow together, a token at a time. At the start, row i is prompt i."""

    def advance(self, parents: Indices, tokens: Indices, embeddings: "Tensor | None" = None) -> None:
        """Make row i the old row `parents[i]` followed by `tokens[i]`, or by `embeddings[i]` where given.

        A parent named twice forks, and one not named is dropped.
        """

    def logits(self, rows: Indices) -> "Tensor":
        """The raw next-token logits, [rows, vocabulary], in float32."""


class Prompted(Protocol):
    """Anything that takes prompts, a server included."""

    @property
    def identity(self) -> ModelId: ...

    @property
    def context_window(self) -> int | None: ...

    @property
    def tokenizer(self) -> Framer: ...


@runtime_checkable
class Model(Prompted, Protocol):
    most_rows: int
    """In one batch, as far as speed gains from more."""

    @property
    def tokenizer(self) -> Tokenizer: ...

    def batches(self, prompts: Sequence[Tokens], width: int, steps: int) -> list[slice]:
        """Cut jobs into batches that fit in memory. A job grows `width` rows from its prompt by `steps`."""

    def start(self, prompts: Sequence[Tokens], rows: int, steps: int) -> Rollouts:
        """Read one batch's distinct prompts, with room for `rows` rows and `steps` further tokens."""

    def embed(self, tokens: Indices) -> "Tensor":
        """Input embeddings, [tokens, width], in the model's precision."""


def chunk_scale(model: Model) -> int:
    """How many times a CPU's work goes into a chunk, so that a GPU's batches fill up."""
    return max(1, model.most_rows // 1024)


def transcript(turns: Sequence[str], cue: str) -> str:
    """A conversation for a model with no chat template: a blank line after each turn."""
    return "\n\n".join([*turns, cue]).rstrip()


def begin(model: Model, prompts: Sequence[Tokens], width: int, steps: int) -> tuple[Rollouts, Indices]:
    """Start a batch of jobs, reading equal prompts once. Returns each job's row."""
    distinct: dict[Tokens, int] = {}
    rows = np.array([distinct.setdefault(prompt, len(distinct)) for prompt in prompts])
    return model.start(list(distinct), width * len(prompts), steps), rows


def extend(rollouts: Rollouts, rows: Indices, tokens: Indices) -> Indices:
    """Append a token to each of `rows`, computing equal continuations once. Returns their new rows."""
    pairs, merged = np.unique(rows << 32 | tokens, return_inverse=True)
    rollouts.advance(pairs >> 32, pairs & 0xFFFFFFFF)
    return merged.reshape(rows.shape)


def finite_logits(rollouts: Rollouts, rows: Indices) -> "Tensor":
    logits = rollouts.logits(rows)
    if not logits.amax(1).isfinite().all():  # a NaN anywhere in a row shows in its maximum
        raise RunError("The model gave a logit that is not finite. In half precision, try --dtype float32.")
    return logits


def require_room(model: Prompted, what: str, prompt: Encoded, steps: int) -> None:
    """Refuse a prompt that does not fit the model. Nothing is ever truncated."""
    if ask_the_server := getattr(model, "require_room", None):
        ask_the_server(what, prompt, steps)
    elif model.context_window is not None and len(prompt.tokens) + steps > model.context_window:
        raise InputError(
            f"{what} needs {len(prompt.tokens):,} tokens and {steps:,} more to continue, but {model.identity.name} "
            f"reads at most {model.context_window:,}. Shorten it or use another model."
        )

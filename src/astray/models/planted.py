"""Models whose behaviour is known exactly. They step like any other, so they test the code that users run."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from astray.base import InputError, digest
from astray.models.identity import ModelId, Style
from astray.models.interface import Encoded, Force, Indices, Tokens, transcript

Words = tuple[str, ...]
Predict = Callable[[Words, Words], ArrayLike]
"""(the prompt's words, the words after it) -> a logit for each word of the vocabulary."""

IMPOSSIBLE = -1000.0  # a finite logit whose probability is 0 in floating point


class WordTokenizer:
    """A token for each word or sign. Any word can be read; only those in `vocabulary` can be written."""

    style: Style = "base"
    end_tokens: frozenset[int] = frozenset()
    end_of_text: Tokens = ()
    word, space = re.compile(r"</?\w+>|\w+|\S"), " "

    def __init__(self, vocabulary: Sequence[str]) -> None:
        self.words, self._size = ["<unk>", *vocabulary], len(vocabulary) + 1
        self._ids = {word: index for index, word in enumerate(self.words)}

    def encode(self, text: str) -> Encoded:
        return Encoded(text, tuple(map(self._id, self.word.findall(text))))

    def frame(self, message: str, cue: str, *, think: bool = False) -> Encoded:
        return self.encode(message + cue)

    def converse(self, turns: Sequence[str], cue: str) -> Encoded:
        return self.encode(transcript(turns, cue))

    def append(self, prompt: Encoded, text: str) -> Encoded:
        return Encoded(prompt.text + text, prompt.tokens + self.encode(text).tokens)

    def force(self, prompt: Encoded, texts: Sequence[str]) -> list[Force]:
        return [Force(prompt.tokens, tuple(t * (t < self._size) for t in self.encode(text).tokens)) for text in texts]

    def spans(self, text: str) -> Sequence[tuple[int, int]]:
        return [word.span() for word in self.word.finditer(text)]

    def continuation(self, context: Tokens, tokens: Tokens) -> str:
        return self.space.join(self.words[token] for token in tokens)

    def _id(self, word: str) -> int:
        if word not in self._ids:
            self._ids[word] = len(self.words)
            self.words.append(word)
        return self._ids[word]


class VerbatimTokenizer(WordTokenizer):
    """Spaces are tokens too, so a text comes back exactly as it was: 3.14 stays one number."""

    word, space = re.compile(r"\w+|\W"), ""


class Planted:
    context_window: int | None = None
    most_rows = 1024

    def __init__(self, name: str, vocabulary: Sequence[str], predict: Predict, *, verbatim: bool = False) -> None:
        self.identity = ModelId(name=f"planted:{name}", revision="1", tokenizer=digest([*vocabulary])[:16])
        self.tokenizer, self._predict = (VerbatimTokenizer if verbatim else WordTokenizer)(vocabulary), predict

    def batches(self, prompts: Sequence[Tokens], width: int, steps: int) -> list[slice]:
        return [slice(start, start + 4096) for start in range(0, len(prompts), 4096)]

    def start(self, prompts: Sequence[Tokens], rows: int, steps: int) -> "PlantedRollouts":
        return PlantedRollouts(self.tokenizer.words, self._predict, prompts)

    def embed(self, tokens: Indices) -> Tensor:
        raise InputError(f"{self.identity.name} has no embeddings. Use the token onset.")


class PlantedRollouts:
    def __init__(self, words: list[str], predict: Predict, prompts: Sequence[Tokens]) -> None:
        self._words, self._predict = words, predict
        self._rows: list[tuple[Words, Words]] = [(tuple(words[t] for t in prompt), ()) for prompt in prompts]

    def advance(self, parents: Indices, tokens: Indices, embeddings: Tensor | None = None) -> None:
        rows = (self._rows[parent] for parent in parents)
        self._rows = [(prompt, (*tail, self._words[t])) for (prompt, tail), t in zip(rows, tokens, strict=True)]

    def logits(self, rows: Indices) -> Tensor:
        logits = np.array([self._predict(*self._rows[row]) for row in rows], np.float32)
        return torch.from_numpy(np.pad(logits, [(0, 0), (1, 0)], constant_values=IMPOSSIBLE))

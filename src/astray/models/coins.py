"""A planted model for the persistence audit, whose divergence is known exactly.

It tosses a coin with logits (s, 0). The onset sets the bias s, and each later token multiplies it by a rate a.
While s is small, two arms that start s₀ apart have D_t ≈ s₀²·a^(2t) / (32T²).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from astray.models.identity import ModelId
from astray.models.interface import Indices, Tokens
from astray.models.planted import IMPOSSIBLE, WordTokenizer
from astray.stats.intervals import Floats

HEADS, TAILS = 1, 2
MOST_BIAS = 50.0


@dataclass
class Coins:
    name: str
    rate: Callable[[str], float]
    """a, from the prompt's first word."""
    by_token: bool
    """Whether the first toss sets s to ±size/2. Otherwise a nudge of ε to an embedding sets it to ±10·ε·size."""
    size: float = 0.002
    by_toss: tuple[float, float] = (1.0, 1.0)
    """Further factors of a, after heads and after tails."""
    context_window: int | None = None
    most_rows: int = 1024

    def __post_init__(self) -> None:
        self.identity = ModelId(name=f"planted:{self.name}", revision="1", tokenizer="coins")
        self.tokenizer = WordTokenizer(["(heads)", "(tails)"])  # no prompt can spell these as one word

    def batches(self, prompts: Sequence[Tokens], width: int, steps: int) -> list[slice]:
        return [slice(0, len(prompts))]

    def start(self, prompts: Sequence[Tokens], rows: int, steps: int) -> "Tosses":
        return Tosses(self, prompts)

    def embed(self, tokens: Indices) -> Tensor:
        return torch.ones(len(tokens), 2)


class Tosses:
    def __init__(self, coins: Coins, prompts: Sequence[Tokens]) -> None:
        self._coins = coins
        self._rates = np.array([coins.rate(coins.tokenizer.words[prompt[0]]) for prompt in prompts])
        self._bias: Floats = np.zeros(len(prompts))
        for at in range(max(map(len, prompts))):
            self._read(np.array([prompt[at] if at < len(prompt) else 0 for prompt in prompts]))

    def advance(self, parents: Indices, tokens: Indices, embeddings: Tensor | None = None) -> None:
        self._rates, self._bias = self._rates[parents], self._bias[parents]
        self._read(tokens)
        if embeddings is not None:
            self._bias += 5 * self._coins.size * (embeddings[:, 0] - embeddings[:, 1]).double().numpy()

    def logits(self, rows: Indices) -> Tensor:
        bias = torch.tensor(self._bias[rows], dtype=torch.float32)
        return torch.stack([torch.full_like(bias, IMPOSSIBLE), bias, torch.zeros_like(bias)], 1)

    def _read(self, tokens: Indices) -> None:
        coins, tosses = self._coins, [tokens == HEADS, tokens == TAILS]
        onset = np.select(tosses, [coins.size / 2, -coins.size / 2], 0.0) * coins.by_token
        factors = np.select(tosses, [self._rates * factor for factor in coins.by_toss], 1.0)
        self._bias = np.where(self._bias == 0, onset, self._bias * factors).clip(-MOST_BIAS, MOST_BIAS)

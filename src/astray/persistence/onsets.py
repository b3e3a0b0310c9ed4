"""How a path's three sides (the baseline, + and -) come apart. Choosing is apart from applying, so a log replays."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri

from astray.models.interface import Indices, Model, Rollouts, Tokens, begin, extend, finite_logits
from astray.models.sampling import draw, tempered
from astray.persistence.protocol import PersistenceProtocol
from astray.stats import keyed
from astray.stats.intervals import Floats

SIDES = 3
HEAD_PATHS = 32  # logits are made for this many paths at once


class Path(NamedTuple):
    item: str
    seed: int
    sibling: int
    prompt: Tokens
    wrong: Tokens = ()
    """For the answer onset, where `prompt` ends in the right answer: the same with the wrong one."""


@dataclass(frozen=True)
class Onset(ABC):
    model: Model
    protocol: PersistenceProtocol

    @abstractmethod
    def stem(self, path: Path) -> Tokens:
        """The tokens before the onset."""

    def batches(self, paths: Sequence[Path], width: int, steps: int) -> list[slice]:
        """Each path grows to `width` rows, and `steps` tokens past its stem."""
        return self.model.batches([self.stem(path) for path in paths], width, steps)

    def begin(self, paths: Sequence[Path], width: int, steps: int) -> tuple[Rollouts, Indices]:
        return begin(self.model, [self.stem(path) for path in paths], width, steps)

    @abstractmethod
    def choose(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path]) -> Indices:
        """Each side's token at the onset, [paths, sides], given the row of each path's stem."""

    @abstractmethod
    def apply(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path], tokens: Indices) -> Indices:
        """Advance the stems through the onset. Returns the rows at t = 0, [paths, sides]."""


class TokenOnset(Onset):
    """The baseline samples a token; + and - each sample one from the rest of that distribution."""

    def stem(self, path: Path) -> Tokens:
        return path.prompt

    def choose(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path]) -> Indices:
        draws = uniforms(self.protocol, paths, SIDES, "onset")
        tokens = np.empty((len(paths), SIDES), np.intp)
        for piece in pieces(len(paths), HEAD_PATHS):
            prompts, local = np.unique(rows[piece], return_inverse=True)
            logits, each = finite_logits(rollouts, prompts)[local], np.arange(len(piece))
            tokens[piece, 0] = draw(tempered(logits, self.protocol.temperature), each, draws[piece, 0])
            logits[each, tokens[piece, 0]] = -torch.inf
            rest = tempered(logits, self.protocol.temperature)
            tokens[piece, 1:] = draw(rest, each.repeat(2), draws[piece, 1:].ravel()).reshape(-1, 2)
        return tokens

    def apply(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path], tokens: Indices) -> Indices:
        return extend(rollouts, np.broadcast_to(rows[:, None], tokens.shape), tokens)


class EmbeddingOnset(Onset):
    """Add ±ε‖e‖u to the last prompt embedding e. LayerNorm ignores the all-ones vector, so u avoids it."""

    def stem(self, path: Path) -> Tokens:
        return path.prompt[:-1]

    def choose(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path]) -> Indices:
        return np.array([[path.prompt[-1]] * SIDES for path in paths])

    def apply(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path], tokens: Indices) -> Indices:
        embeddings = self.model.embed(tokens[:, 0])
        directions = ndtri(uniforms(self.protocol, paths, embeddings.shape[1], "direction"))
        directions -= directions.mean(1, keepdims=True)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        exact = embeddings.float()
        nudges = self.protocol.nudge * exact.norm(dim=1, keepdim=True) * exact.new_tensor(directions)
        sides = torch.stack([exact, exact + nudges, exact - nudges], 1).flatten(0, 1)
        rollouts.advance(rows.repeat(SIDES), tokens.ravel(), sides.to(embeddings.dtype))
        return np.arange(tokens.size).reshape(tokens.shape)


class AnswerOnset(Onset):
    """The baseline has given the right answer, and + and - the wrong one. So a path has two stems, in two rows."""

    def stem(self, path: Path) -> Tokens:
        return path.prompt[:-1]

    def batches(self, paths: Sequence[Path], width: int, steps: int) -> list[slice]:
        return self.model.batches([path.prompt + path.wrong for path in paths], width, steps)

    def begin(self, paths: Sequence[Path], width: int, steps: int) -> tuple[Rollouts, Indices]:
        stems = [text[:-1] for path in paths for text in (path.prompt, path.wrong)]
        rollouts, rows = begin(self.model, stems, -(-width // 2), steps)
        return rollouts, rows.reshape(-1, 2)

    def choose(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path]) -> Indices:
        return np.array([[path.prompt[-1], path.wrong[-1], path.wrong[-1]] for path in paths])

    def apply(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path], tokens: Indices) -> Indices:
        return extend(rollouts, rows[:, [0, 1, 1]], tokens)


ONSETS: dict[str, type[Onset]] = {"token": TokenOnset, "embedding": EmbeddingOnset, "answer": AnswerOnset}


def onset_of(model: Model, protocol: PersistenceProtocol) -> Onset:
    return ONSETS[protocol.onset](model, protocol)


def uniforms(protocol: PersistenceProtocol, paths: Sequence[Path], count: int, purpose: str) -> Floats:
    """[paths, count], each path's from a stream of its own."""
    return np.stack([keyed.uniforms(count, protocol.seed, *path[:3], purpose) for path in paths])


def pieces(count: int, most: int) -> list[Indices]:
    return np.array_split(np.arange(count), -(-count // most))

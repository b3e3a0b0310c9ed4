"""Paired rollouts: an onset parts the arms, then the closed and the open probe follow them.

A path is one (prompt, seed, sibling). Its arms, in the order of `PersistenceProtocol.arms`, share one baseline.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from astray.models.interface import Indices, Model, Rollouts, Tokens, begin, extend, finite_logits
from astray.models.sampling import draw, tempered
from astray.persistence.divergence import divergences
from astray.persistence.protocol import PersistenceProtocol
from astray.stats import keyed
from astray.stats.intervals import Floats, Mask

SIDE = np.array([0, 1, 2, 1, 2, 0])  # each arm's onset: the baseline's, + or -
FIRST_OPEN = 3  # arms from here on consume their own tokens
HEAD_PATHS = 32  # logits are made for this many paths at once,
CACHED_LOGITS = 1_000_000  # and used in pieces that stay in the processor's cache


class Path(NamedTuple):
    item: str
    seed: int
    sibling: int
    prompt: Tokens


class Traces(NamedTuple):
    tokens: Indices
    """[paths, arms, steps + 1]: the onset, then each token consumed."""
    divergence: Floats
    """[paths, arms - 1, steps + 1]: D_t against the baseline."""
    noise: dict[int, list[float]]
    """For a prompt's first path, D between the baseline's predictions and the same ones made uncached."""


class Probes:
    def __init__(self, model: Model, protocol: PersistenceProtocol) -> None:
        self.model, self.protocol = model, protocol
        self.side = SIDE[: len(protocol.arms)]

    @torch.inference_mode()
    def run(self, paths: Sequence[Path], advance: Callable[[], None]) -> Traces:
        """Roll out one batch. Calls `advance` after each step."""
        steps, arms = self.protocol.steps, len(self.side)
        tokens = np.empty((len(paths), arms, steps + 1), np.intp)
        divergence = np.empty((len(paths), arms - 1, steps + 1))
        uniforms = np.stack([self._uniforms(paths, steps + 1, arm) for arm in self.protocol.arms], 2)
        coins = np.stack([self._uniforms(paths, steps + 1, f"keep {arm}") for arm in self.protocol.arms], 2)
        own = np.array([[self._draws(arm, path) for arm in self.protocol.arms] for path in paths])
        watched = [index for index, path in enumerate(paths) if path.seed == path.sibling == 0]
        predictions = {}

        onset = self._token_onset if self.protocol.onset == "token" else self._embedding_onset
        rollouts, rows, tokens[..., 0] = onset(paths)
        for t in range(steps + 1):
            divergence[..., t], chosen = self._step(rollouts, rows, own, uniforms[:, t], coins[:, t])
            if watched and t in (0, steps // 2, steps):
                predictions[t] = rollouts.logits(rows[watched, 0])
            if t < steps:
                tokens[..., t + 1] = chosen
                rows = extend(rollouts, rows, chosen)
            advance()
        del rollouts
        texts = [(*self._stem(paths[path]), *tokens[path, 0].tolist()) for path in watched]
        return Traces(tokens, divergence, dict(zip(watched, self._noise(texts, predictions), strict=True)))

    def _token_onset(self, paths: Sequence[Path]) -> tuple[Rollouts, Indices, Indices]:
        """The baseline samples a token; + and - each sample one from the rest of that distribution."""
        rollouts, rows = self._begin(paths)
        uniforms = self._uniforms(paths, 3, "onset")
        tokens = np.empty((len(paths), 3), np.intp)
        for piece in _pieces(len(paths), HEAD_PATHS):
            prompts, local = np.unique(rows[piece], return_inverse=True)
            logits, each = finite_logits(rollouts, prompts)[local], np.arange(len(piece))
            tokens[piece, 0] = draw(tempered(logits, self.protocol.temperature), each, uniforms[piece, 0])
            logits[each, tokens[piece, 0]] = -torch.inf
            rest = tempered(logits, self.protocol.temperature)
            tokens[piece, 1:] = draw(rest, each.repeat(2), uniforms[piece, 1:].ravel()).reshape(-1, 2)
        tokens = tokens[:, self.side]
        return rollouts, extend(rollouts, np.broadcast_to(rows[:, None], tokens.shape), tokens), tokens

    def _embedding_onset(self, paths: Sequence[Path]) -> tuple[Rollouts, Indices, Indices]:
        """Add ±ε‖e‖u to the last prompt embedding e. LayerNorm ignores the all-ones vector, so u avoids it."""
        rollouts, rows = self._begin(paths)
        last = np.array([path.prompt[-1] for path in paths])
        embeddings = self.model.embed(last)
        directions = ndtri(self._uniforms(paths, embeddings.shape[1], "direction"))
        directions -= directions.mean(1, keepdims=True)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        exact = embeddings.float()
        nudges = self.protocol.nudge * exact.norm(dim=1, keepdim=True) * exact.new_tensor(directions)
        sides = torch.stack([exact, exact + nudges, exact - nudges], 1).flatten(0, 1)
        rollouts.advance(rows.repeat(3), last.repeat(3), sides.to(embeddings.dtype))
        return (
            rollouts,
            3 * np.arange(len(paths))[:, None] + self.side,
            last[:, None].repeat(len(self.side), 1),
        )

    def _draws(self, arm: str, path: Path) -> bool:
        """Whether an arm draws for itself. A control that does not is the baseline over again, at no cost."""
        independent = self.protocol.coupling == "independent" and not arm.startswith("closed")
        return arm == "baseline" or (independent and self.protocol.rolls_out(arm, path.sibling))

    def _step(
        self, rollouts: Rollouts, rows: Indices, own: Mask, uniforms: Floats, coins: Floats
    ) -> tuple[Floats, Indices]:
        """Each arm's divergence from the baseline, and the token that it consumes next."""
        divergence, tokens = np.empty((len(rows), rows.shape[1] - 1)), np.empty_like(rows)
        for piece in _pieces(len(rows), HEAD_PATHS):
            distinct, local = np.unique(rows[piece], return_inverse=True)
            made, local = finite_logits(rollouts, distinct), local.reshape(len(piece), -1)
            for part in _pieces(len(piece), CACHED_LOGITS // (made.shape[1] * rows.shape[1]) + 1):
                at, arms = piece[part], torch.as_tensor(local[part], device=made.device)
                logits = made.index_select(0, arms.flatten()).unflatten(0, arms.shape)
                probabilities = tempered(logits, self.protocol.temperature)
                divergence[at] = divergences(logits, probabilities, self.protocol.temperature)
                tokens[at] = self._couple(probabilities, own[at], uniforms[at], coins[at])
        return divergence, tokens

    def _couple(self, probabilities: Tensor, own: Mask, uniforms: Floats, coins: Floats) -> Indices:
        paths, arms = uniforms.shape
        tokens = np.empty((paths, arms), np.intp)
        tokens[own] = draw(probabilities.flatten(0, 1), np.flatnonzero(own), uniforms[own])
        tokens = np.where(own, tokens, tokens[:, :1])
        if self.protocol.coupling == "maximal":
            # Keep the baseline's token i with probability min(1, q_i/p_i), and else draw from (q - p)₊.
            chances = probabilities[np.arange(paths), :, tokens[:, 0]].numpy(force=True)
            excess = (probabilities[:, FIRST_OPEN:] - probabilities[:, :1]).clamp_(min=0)
            parts = coins[:, FIRST_OPEN:] * chances[:, :1] > chances[:, FIRST_OPEN:]
            parts &= excess.amax(-1).numpy(force=True) > 0  # rounding can leave no excess at all
            tokens[:, FIRST_OPEN:][parts] = draw(
                excess.flatten(0, 1), np.flatnonzero(parts), uniforms[:, FIRST_OPEN:][parts]
            )
        return tokens

    def _noise(self, texts: list[Tokens], predictions: dict[int, Tensor]) -> list[list[float]]:
        """Make the baseline's predictions again, each in one pass over the whole text."""
        replays = [text[: len(text) - self.protocol.steps + t] for t in predictions for text in texts]
        found = np.empty(len(replays))
        for batch in self.model.batches(replays, 1, 0):
            rollouts, rows = begin(self.model, replays[batch], 1, 0)
            logits = torch.stack([torch.cat([*predictions.values()])[batch], rollouts.logits(rows)], 1)
            probabilities = tempered(logits, self.protocol.temperature)
            found[batch] = divergences(logits, probabilities, self.protocol.temperature)[:, 0]
        return [found[index :: len(texts)].tolist() for index in range(len(texts))]

    def _stem(self, path: Path) -> Tokens:
        """The tokens before the onset."""
        return path.prompt if self.protocol.onset == "token" else path.prompt[:-1]

    def batches(self, paths: Sequence[Path]) -> list[slice]:
        return self.model.batches([self._stem(path) for path in paths], len(self.side), self.protocol.steps + 1)

    def _begin(self, paths: Sequence[Path]) -> tuple[Rollouts, Indices]:
        return begin(self.model, [self._stem(path) for path in paths], len(self.side), self.protocol.steps + 1)

    def _uniforms(self, paths: Sequence[Path], count: int, purpose: str) -> Floats:
        return np.stack([keyed.uniforms(count, self.protocol.seed, *path[:3], purpose) for path in paths])


def _pieces(count: int, most: int) -> list[Indices]:
    return np.array_split(np.arange(count), -(-count // most))

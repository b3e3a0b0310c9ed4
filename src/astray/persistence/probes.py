"""Paired rollouts: an onset parts the arms, then the closed and the open probe follow them.

A path is one (prompt, seed, sibling). Its arms, in the order of `PersistenceProtocol.arms`, share one baseline.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from astray.models.interface import Indices, Model, Rollouts, Tokens, begin, chunk_scale, extend, finite_logits
from astray.models.sampling import draw, tempered
from astray.persistence.divergence import CACHED_LOGITS, divergences
from astray.persistence.onsets import HEAD_PATHS, Path, onset_of, pieces, uniforms
from astray.persistence.protocol import PersistenceProtocol
from astray.stats.intervals import Floats, Mask

SIDE = np.array([0, 1, 2, 1, 2, 0])  # each arm's onset: the baseline's, + or -
FIRST_OPEN = 3  # arms from here on consume their own tokens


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
        self.onset = onset_of(model, protocol)
        self._head_paths = HEAD_PATHS

    @torch.inference_mode()
    def run(self, paths: Sequence[Path], advance: Callable[[], None]) -> Traces:
        """Roll out one batch. Calls `advance` after each step."""
        steps, arms = self.protocol.steps, len(self.side)
        tokens = np.empty((len(paths), arms, steps + 1), np.intp)
        divergence = np.empty((len(paths), arms - 1, steps + 1))
        draws = np.stack([uniforms(self.protocol, paths, steps + 1, arm) for arm in self.protocol.arms], 2)
        coins = np.stack([uniforms(self.protocol, paths, steps + 1, f"keep {arm}") for arm in self.protocol.arms], 2)
        own = np.array([[self._is_own(arm, path) for arm in self.protocol.arms] for path in paths])
        watched = [index for index, path in enumerate(paths) if path.seed == path.sibling == 0]
        predictions = {}

        rollouts, rows = self.onset.begin(paths, arms, steps + 1)
        chosen = self.onset.choose(rollouts, rows, paths)
        rows, tokens[..., 0] = self.onset.apply(rollouts, rows, paths, chosen)[:, self.side], chosen[:, self.side]
        for t in range(steps + 1):
            divergence[..., t], chosen = self._step(rollouts, rows, own, draws[:, t], coins[:, t])
            if watched and t in (0, steps // 2, steps):
                predictions[t] = rollouts.logits(rows[watched, 0])
            if t < steps:
                tokens[..., t + 1] = chosen
                rows = extend(rollouts, rows, chosen)
            advance()
        del rollouts
        texts = [(*self.onset.stem(paths[path]), *tokens[path, 0].tolist()) for path in watched]
        return Traces(tokens, divergence, dict(zip(watched, self._noise(texts, predictions), strict=True)))

    def _is_own(self, arm: str, path: Path) -> bool:
        """Whether an arm draws for itself. A control that does not is the baseline over again, at no cost."""
        independent = self.protocol.coupling == "independent" and not arm.startswith("closed")
        return arm == "baseline" or (independent and self.protocol.rolls_out(arm, path.sibling))

    def _step(
        self, rollouts: Rollouts, rows: Indices, own: Mask, draws: Floats, coins: Floats
    ) -> tuple[Floats, Indices]:
        """Each arm's divergence from the baseline, and the token that it consumes next."""
        divergence, tokens = np.empty((len(rows), rows.shape[1] - 1)), np.empty_like(rows)
        for piece in pieces(len(rows), chunk_scale(self.model) * self._head_paths):
            distinct, local = np.unique(rows[piece], return_inverse=True)
            made, local = finite_logits(rollouts, distinct), local.reshape(len(piece), -1)
            cached_paths = CACHED_LOGITS // (made.shape[1] * rows.shape[1]) + 1
            self._head_paths = max(HEAD_PATHS, cached_paths)  # more, where the vocabulary is small
            for part in pieces(len(piece), cached_paths if made.is_cpu else len(piece)):
                at, arms = piece[part], torch.as_tensor(local[part], device=made.device)
                logits = made.index_select(0, arms.flatten()).unflatten(0, arms.shape)
                probabilities = tempered(logits, self.protocol.temperature)
                divergence[at] = divergences(logits, probabilities, self.protocol.temperature)
                tokens[at] = self._couple(probabilities, own[at], draws[at], coins[at])
        return divergence, tokens

    def _couple(self, probabilities: Tensor, own: Mask, draws: Floats, coins: Floats) -> Indices:
        paths, arms = draws.shape
        tokens = np.empty((paths, arms), np.intp)
        tokens[own] = draw(probabilities.flatten(0, 1), np.flatnonzero(own), draws[own])
        tokens = np.where(own, tokens, tokens[:, :1])
        if self.protocol.coupling == "maximal":
            # Keep the baseline's token i with probability min(1, q_i/p_i), and else draw from (q - p)₊.
            chances = probabilities[np.arange(paths), :, tokens[:, 0]].numpy(force=True)
            excess = (probabilities[:, FIRST_OPEN:] - probabilities[:, :1]).clamp_(min=0)
            parts = coins[:, FIRST_OPEN:] * chances[:, :1] > chances[:, FIRST_OPEN:]
            parts &= excess.amax(-1).numpy(force=True) > 0  # rounding can leave no excess at all
            tokens[:, FIRST_OPEN:][parts] = draw(
                excess.flatten(0, 1), np.flatnonzero(parts), draws[:, FIRST_OPEN:][parts]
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

    def batches(self, paths: Sequence[Path]) -> list[slice]:
        return self.onset.batches(paths, len(self.side), self.protocol.steps + 1)

"""Replay the closed probe, and decode its divergence from the embedding and from each block's output."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from astray.base import RunError
from astray.models.inspection import Interior
from astray.models.interface import Indices, Model, extend
from astray.persistence.diagnostics.replay import Replay
from astray.persistence.divergence import between
from astray.persistence.onsets import SIDES, Path, pieces
from astray.persistence.protocol import PersistenceProtocol
from astray.stats.intervals import Floats

HEAD_ROWS = 128  # states that are decoded at once


class Lens:
    def __init__(self, model: Model, protocol: PersistenceProtocol, interior: Interior) -> None:
        self._protocol, self._interior = protocol, interior
        self._replay = Replay(model, protocol, SIDES, protocol.steps)

    def decoded(self, paths: Sequence[Path], tokens: Indices) -> Floats:
        """[paths, + and -, steps + 1, blocks + 1]."""
        return np.concatenate([self._batch(paths[batch], tokens[batch]) for batch in self._replay.batches(paths)])

    def _batch(self, paths: Sequence[Path], tokens: Indices) -> Floats:
        rollouts, stems = self._replay.begin(paths)
        watched = self._interior.watch_states(rollouts)
        rows = self._replay.part(watched, stems, paths, tokens)
        found = []
        for t in range(self._protocol.steps + 1):
            if t:
                rows = extend(watched, rows, tokens[:, :SIDES, t])
            states = watched.seen(rows.ravel()).unflatten(0, rows.shape).transpose(1, 2).flatten(0, 1)
            parts = [self._divergences(states[piece]) for piece in pieces(len(states), HEAD_ROWS // SIDES)]
            found.append(np.concatenate(parts).reshape(len(paths), -1, SIDES - 1))
        return np.stack(found).transpose(1, 3, 0, 2)

    def _divergences(self, states: Tensor) -> Floats:
        """From [n, sides, width], the divergence of + and - from the baseline: [n, 2]."""
        logits = self._interior.decode(states.flatten(0, 1))
        if not logits.amax(1).isfinite().all():
            raise RunError("A block's output decodes to a logit that is not finite. Try --dtype float32.")
        rows = np.arange(len(logits)).reshape(-1, SIDES)
        return between(logits, rows[:, :1], rows[:, 1:], self._protocol.temperature)

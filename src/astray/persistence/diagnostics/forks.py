"""Fork a replayed path: what the next step would bring on average, and for independent agents."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from astray.models.inspection import Interior, Watched
from astray.models.interface import Indices, Model, Rollouts, extend, finite_logits
from astray.persistence.diagnostics.lipschitz import Factors, js_slope
from astray.persistence.diagnostics.log import AGENTS, FORKED
from astray.persistence.diagnostics.pairs import Coupling, Pairs
from astray.persistence.diagnostics.replay import Replay
from astray.persistence.divergence import between
from astray.persistence.onsets import Path, uniforms
from astray.persistence.protocol import MOST_DIVERGENCE, PersistenceProtocol
from astray.runs.audit import Row
from astray.runs.tables import shortest
from astray.stats.intervals import Floats


def fork_rows(protocol: PersistenceProtocol) -> int:
    """The most rows of one path at one step: both arms after each i, the open arm after each j, and the path."""
    return (5 if protocol.coupling == "maximal" else 3) * (protocol.fork_top + protocol.fork_draws) + 2


def expectations(logits: Tensor, rows: Indices, pairs: Pairs, now: float, temperature: float) -> dict[str, Any]:
    """κ, Δ and the corridors at a state whose divergence is `now`.

    For each pair, `rows` names the logits of the baseline after i, and of the open arm after i and after j.
    """
    same, cross, apart = between(logits, rows[[0, 0, 1]], rows[[1, 2, 2]], temperature)
    # √JS is a metric, so √D(i,j) lies within r of d.
    d, r, parts = np.sqrt(same), np.sqrt(apart), pairs.i != pairs.j
    same_token = pairs.weights @ same - now
    return {
        "replayed": now,
        "same_token": same_token,
        "branching": pairs.weights @ (cross - same),
        "parting": pairs.weights @ parts,
        "tight_low": same_token + pairs.weights @ (apart - 2 * d * r),
        "tight_high": same_token + pairs.weights @ np.minimum(MOST_DIVERGENCE - same, apart + 2 * d * r),
        "js_slope": js_slope(logits, rows[0, parts], rows[1, parts], rows[2, parts], temperature),
    }


class Forks:
    def __init__(self, model: Model, protocol: PersistenceProtocol, interior: Interior | None) -> None:
        self._model, self._protocol, self._interior = model, protocol, interior
        self.factors = Factors(model, interior) if interior else None

    def cells(self, paths: Sequence[Path], tokens: Indices) -> list[Row]:
        drift = self._each(self._drift, fork_rows(self._protocol), self._protocol.steps, paths, tokens)
        agents = self._each(self._agents, 2 * AGENTS, 1, paths, tokens)
        return [a | b for a, b in zip(list(drift), agents, strict=True)]

    def _each(
        self,
        measure: Callable[[Rollouts, Indices, Sequence[Path], Indices], list[Row]],
        width: int,
        steps: int,
        paths: Sequence[Path],
        tokens: Indices,
    ) -> Iterator[Row]:
        """Calls `measure` on each batch at t = 0, with the rows and tokens of the baseline and the forked arm."""
        replay, arms = Replay(self._model, self._protocol, width, steps), [0, self._protocol.arms.index(FORKED)]
        for batch in replay.batches(paths):
            rollouts, stems = replay.begin(paths[batch])
            rows = replay.part(rollouts, stems, paths[batch], tokens[batch])[:, :2]
            yield from measure(rollouts, rows, paths[batch], tokens[batch][:, arms])
            del rollouts

    def _drift(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path], tokens: Indices) -> list[Row]:
        protocol = self._protocol
        if self._interior and self._interior.norms:
            rollouts = self._interior.watch_spreads(rollouts)
        found: list[list[Row]] = [[] for _ in paths]
        for t in range(protocol.steps):
            draws = uniforms(protocol, paths, 3 * protocol.fork_draws, f"fork {t}").reshape(len(paths), 3, -1)
            states = zip(self._states(rollouts, rows), draws, strict=True)
            now, forks = zip(*((now, law.fork(protocol.fork_top, u)) for (now, law), u in states), strict=True)
            # Each path's first column follows the log. The others are its pairs.
            followed = zip(forks, tokens[..., t + 1], strict=True)
            fed = [np.column_stack([(i, j, j), (fork.i, fork.i, fork.j)]) for fork, (i, j) in followed]
            grown = _grow(rollouts, rows[:, [0, 1, 1]], fed)
            for steps, new, fork, divergence in zip(found, grown, forks, now, strict=True):
                steps.append(self._fork(rollouts, new[:, 1:], fork, divergence))
            rows = np.array([new[:2, 0] for new in grown])
        return [
            {name: shortest([step[name] for step in steps]) for name, value in steps[0].items() if value is not None}
            for steps in found
        ]

    def _fork(self, rollouts: Rollouts, rows: Indices, pairs: Pairs, now: float) -> Row:
        found = expectations(*_logits(rollouts, rows), pairs, now, self._protocol.temperature)
        if self.factors:
            found |= self.factors.gaps(pairs)
            if isinstance(rollouts, Watched):
                spreads: Floats = rollouts.seen(np.unique(rows[1:])).amin((0, 2)).numpy(force=True)
                found |= self.factors.local(spreads)
        return found

    def _agents(self, rollouts: Rollouts, rows: Indices, paths: Sequence[Path], tokens: Indices) -> list[Row]:
        draws = uniforms(self._protocol, paths, 2 * AGENTS, "agents").reshape(len(paths), 2, -1)
        states = zip(self._states(rollouts, rows), draws, strict=True)
        now, agents = zip(*((now, law.sample(u)) for (now, law), u in states), strict=True)
        found = []
        for new, divergence in zip(_grow(rollouts, rows, [np.array(pairs[:2]) for pairs in agents]), now, strict=True):
            logits, (baseline, arm) = _logits(rollouts, new)
            found.append({"actions": shortest(between(logits, baseline, arm, self._protocol.temperature) - divergence)})
        return found

    def _states(self, rollouts: Rollouts, rows: Indices) -> Iterator[tuple[float, Coupling]]:
        """Each path's D_t, and the law of its next pair."""
        for logits in finite_logits(rollouts, rows.ravel()).unflatten(0, rows.shape):
            now = between(logits, np.array(0), np.array(1), self._protocol.temperature)
            yield float(now), Coupling.of(logits, self._protocol)


def _grow(rollouts: Rollouts, parents: Indices, tokens: Sequence[Indices]) -> list[Indices]:
    """Append each of tokens[path][arm] to the row parents[path, arm]. The new rows have the shapes of `tokens`."""
    counts = [each.shape[1] for each in tokens]
    rows = extend(rollouts, parents.T.repeat(counts, 1), np.concatenate(tokens, 1))
    return np.split(rows, np.cumsum(counts)[:-1], 1)


def _logits(rollouts: Rollouts, rows: Indices) -> tuple[Tensor, Indices]:
    """The logits of the distinct rows, and where each of `rows` is among them."""
    distinct, local = np.unique(rows, return_inverse=True)
    return finite_logits(rollouts, distinct), local.reshape(rows.shape)

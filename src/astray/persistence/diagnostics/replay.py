"""Bring logged paths back to the moment after their onset."""

from collections.abc import Sequence

from astray.models.interface import Indices, Model, Rollouts
from astray.persistence.onsets import SIDES, Path, onset_of
from astray.persistence.protocol import PersistenceProtocol


class Replay:
    """Each path may grow to `width` rows, and `steps` tokens past its onset."""

    def __init__(self, model: Model, protocol: PersistenceProtocol, width: int, steps: int) -> None:
        self._onset, self._room = onset_of(model, protocol), (width, steps + 1)

    def batches(self, paths: Sequence[Path]) -> list[slice]:
        return self._onset.batches(paths, *self._room)

    def begin(self, paths: Sequence[Path]) -> tuple[Rollouts, Indices]:
        return self._onset.begin(paths, *self._room)

    def part(self, rollouts: Rollouts, stems: Indices, paths: Sequence[Path], tokens: Indices) -> Indices:
        """The rows of the baseline, + and - at t = 0, from the logged [paths, arms, steps + 1] tokens."""
        return self._onset.apply(rollouts, stems, paths, tokens[:, :SIDES, 0])

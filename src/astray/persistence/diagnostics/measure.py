"""First paths in, extra log cells out."""

from collections.abc import Sequence
from typing import Any

from astray.models.interface import Indices, Model
from astray.persistence.probes import Path
from astray.persistence.protocol import PersistenceProtocol
from astray.runs.audit import Row


class Inspector:
    def __init__(self, model: Model, protocol: PersistenceProtocol) -> None:
        self._model, self._protocol = model, protocol

    def cells(self, paths: Sequence[Path], tokens: Indices) -> list[dict[str, Row]]:
        """For each path, the extra cells of each arm's log row. `tokens` is [paths, arms, steps + 1]."""
        return [{} for _ in paths]

    def constants(self) -> dict[str, Any]:
        return {}

    def notices(self) -> tuple[str, ...]:
        return ()

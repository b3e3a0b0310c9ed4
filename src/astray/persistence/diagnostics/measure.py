"""First paths in, extra log cells out."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

from astray.base import InputError
from astray.models.inspection import Inspectable
from astray.models.interface import Indices, Model
from astray.persistence.diagnostics.forks import Forks, fork_rows
from astray.persistence.diagnostics.lens import Lens
from astray.persistence.diagnostics.log import AGENTS, DECODED, FORKED, Weights
from astray.persistence.onsets import SIDES, Path
from astray.persistence.protocol import PersistenceProtocol
from astray.runs.audit import Row
from astray.runs.tables import shortest


class Inspector:
    def __init__(self, model: Model, protocol: PersistenceProtocol) -> None:
        self._model, self._protocol = model, protocol
        wanted = protocol.drift or protocol.layers
        self._interior = model.inspect() if wanted and isinstance(model, Inspectable) else None
        if protocol.layers and self._interior is None:
            raise InputError(
                f"{model.identity.name} exposes no blocks to decode, or is on MPS or several GPUs. Leave out --layers."
            )

    @torch.inference_mode()
    def cells(self, paths: Sequence[Path], tokens: Indices) -> list[dict[str, Row]]:
        """For each path, the extra cells of each arm's log row. `tokens` is [paths, arms, steps + 1]."""
        found: list[dict[str, Row]] = [{} for _ in paths]
        if paths and self._protocol.drift:
            for arms, cells in zip(found, self._forks.cells(paths, tokens), strict=True):
                arms[FORKED] = cells
        if paths and self._protocol.layers and self._interior:
            decoded = Lens(self._model, self._protocol, self._interior).decoded(paths, tokens)
            for arms, sides in zip(found, shortest(decoded), strict=True):
                arms |= {arm: {"decoded": side} for arm, side in zip(DECODED, sides, strict=True)}
        return found

    def constants(self) -> dict[str, Any]:
        if not self._protocol.drift:
            return {}
        weights = self._forks.factors.weights() if self._forks.factors else Weights()
        return {"corridor": weights.model_dump(mode="json")}

    def notices(self) -> tuple[str, ...]:
        """The cost, in token steps for one prompt. Rows that turn out equal are computed once, on both sides."""
        protocol, extra = self._protocol, {}
        arms = sum(protocol.rolls_out(arm, sibling) for arm in protocol.arms for sibling in range(protocol.siblings))
        plain = protocol.seeds * arms * (protocol.steps + 1)
        if protocol.drift:
            extra["--drift"] = float(fork_rows(protocol) * protocol.steps + 2 * AGENTS)
        if protocol.layers and self._interior:
            extra["--layers"] = SIDES * (protocol.steps + 1) * (1 + self._interior.depth * self._interior.head_share)
        costs = " and ".join(f"{option} adds about {work / plain:,.0%}" for option, work in extra.items())
        return (f"{costs} to the model's work.",) if extra else ()

    @cached_property
    def _forks(self) -> Forks:
        """Made on first use, after the notice: it reads every weight."""
        return Forks(self._model, self._protocol, self._interior)

"""From the logged cells to the diagnostics' results. Needs no model.

`first` holds the log rows of each prompt's first path.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from astray.base import Record
from astray.persistence.diagnostics.agents import Layers, layers
from astray.persistence.diagnostics.drift import Drift, Forked, drift
from astray.persistence.diagnostics.log import AGENTS, DECODED, FORKED, Weights, column
from astray.persistence.protocol import MOST_DIVERGENCE, PersistenceProtocol
from astray.runs.folder import LOG, Run
from astray.stats.intervals import Floats, Mask

JS_ERROR = 1e-3  # the relative error that a divergence may have


class Diagnostics(Record):
    drift: Drift | None = None
    layers: Layers | None = None


def analyse(run: Run, first: pl.DataFrame) -> Diagnostics:
    protocol: PersistenceProtocol = run.protocol
    return Diagnostics(
        drift=drift(first, protocol, Weights(**run.meta.constants["corridor"])) if protocol.drift else None,
        layers=layers(_arms(first, "decoded", protocol), protocol.seed, protocol.alpha) if protocol.layers else None,
    )


def recheck(run: Run, first: pl.DataFrame) -> Iterator[str]:
    """Names the logged diagnostics that break an identity or a theorem by more than rounding can."""
    protocol: PersistenceProtocol = run.protocol
    faults = (_drift_faults(first, protocol) if protocol.drift else {}) | (
        _layer_faults(first, protocol) if protocol.layers else {}
    )
    items = first.filter(pl.col("arm") == "baseline")["item"]
    for fault, broken in faults.items():
        for item in items.gather(np.unique(broken.nonzero()[0])):
            yield f"{LOG}, item {item}: {fault}"


def _drift_faults(first: pl.DataFrame, protocol: PersistenceProtocol) -> dict[str, Mask]:
    forked, logged = Forked.read(first, protocol.steps), column(first, FORKED, "divergence", protocol.steps + 1)
    slack = 5 * JS_ERROR * (np.abs(forked.tight_high) + forked.replayed) + protocol.least_floor
    after = column(first, FORKED, "actions", AGENTS) + forked.replayed[:, :1]
    return {
        "the forked states do not have the path's divergence": _differ(forked.replayed, logged[:, :-1], first),
        "the drift leaves the tight corridor": (forked.predictable < forked.tight_low - slack)
        | (forked.predictable > forked.tight_high + slack),
        "the branching drift exceeds ln 2 · P(i ≠ j)": np.abs(forked.branching)
        > MOST_DIVERGENCE * forked.parting + slack,
        "the drift takes the divergence out of [0, ln 2]": _outside(forked.replayed + forked.predictable),
        "an agent takes the divergence out of [0, ln 2]": _outside(after),
    }


def _layer_faults(first: pl.DataFrame, protocol: PersistenceProtocol) -> dict[str, Mask]:
    decoded, logged = (_arms(first, name, protocol) for name in ("decoded", "divergence"))
    return {
        "the blocks' shares do not sum to the divergence": _differ(decoded[..., -1], logged, first),
        "a decoded divergence is outside [0, ln 2]": _outside(decoded),
    }


def _arms(first: pl.DataFrame, name: str, protocol: PersistenceProtocol) -> Floats:
    return np.stack([column(first, arm, name, protocol.steps + 1) for arm in DECODED], 1)


def _differ(replayed: Floats, logged: Floats, first: pl.DataFrame) -> Mask:
    """A replay has another batch shape, so it rounds otherwise. √JS is a metric, and the noise is a distance in it."""
    noise = max(column(first, "baseline", "noise").max(), 1e-12)
    a, b = np.sqrt(np.abs(replayed)), np.sqrt(np.abs(logged))
    return np.asarray(np.abs(a - b) > 10 * np.sqrt(noise) + JS_ERROR * b)


def _outside(divergence: Floats) -> Mask:
    return (divergence < -1e-6) | (divergence > MOST_DIVERGENCE + 1e-6)

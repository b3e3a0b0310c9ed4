"""raw_log.csv of a persistence run: what a row holds, and the whole of it as arrays."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field

from astray.base import Record
from astray.persistence.diagnostics import analysis as diagnostics
from astray.persistence.diagnostics.log import Cells
from astray.persistence.floor import noise_floor
from astray.persistence.protocol import MOST_DIVERGENCE, PersistenceProtocol
from astray.runs.folder import LOG, InvalidRun, Run, describe
from astray.stats.intervals import Floats

CLOSED, OPEN, CONTROL = slice(1, 3), slice(3, 5), slice(5, 6)  # places in `PersistenceProtocol.arms`


class Arm(Record):
    item: str
    seed: int
    sibling: int
    arm: str = Field(description="baseline, closed+, closed-, open+, open- or control")
    tokens: list[int] = Field(description="the onset token, then each token that the arm consumed")
    texts: list[str] | None = Field(default=None, description="for a prompt's first path, those tokens as text")
    divergence: list[float] | None = Field(description="D_t against the baseline, for t = 0..N")
    noise: list[float] | None = Field(description="D between cached and uncached predictions of the baseline")


class LogRow(Cells, Arm):
    """One arm of one path."""


class Rollouts(NamedTuple):
    """Arrays are [prompts, paths, arms, steps + 1]."""

    tokens: NDArray[np.int64]
    divergence: Floats
    """NaN for the baseline, and for a control that was not rolled out."""
    floor: float
    first: pl.DataFrame
    """The rows of each prompt's first path."""


def read(run: Run, siblings: int | None = None) -> Rollouts:
    """With `siblings`, only so many of each seed's: what a run with that many would have drawn."""
    protocol: PersistenceProtocol = run.protocol
    replicas = {"seed": [*range(protocol.seeds)], "sibling": [*range(protocol.siblings)]}
    log = run.units({"item": [item.id for item in run.items], **replicas, "arm": [*protocol.arms]}, run.log())
    log = log.filter(pl.col("sibling") < (siblings or protocol.siblings))
    shape = len(run.items), -1, len(protocol.arms), protocol.steps + 1
    tokens, divergence = (
        log[name].list.to_array(shape[-1]).to_numpy().reshape(shape) for name in ("tokens", "divergence")
    )
    noise = np.concatenate(log["noise"].drop_nulls().to_list())
    controls = divergence[:, :, CONTROL][~np.isnan(divergence[:, :, CONTROL]).all(-1)]
    for values in (divergence[:, :, CLOSED], divergence[:, :, OPEN], controls, noise):
        if not ((values >= 0) & (values <= MOST_DIVERGENCE + 1e-6)).all():
            raise InvalidRun(f"{LOG} holds a divergence outside [0, ln 2]")
    return Rollouts(tokens, divergence, noise_floor(noise, protocol), log.filter(seed=0, sibling=0))


def recheck(run: Run) -> Iterator[str]:
    """A closed arm consumes the baseline's tokens, and shares its onset with the open arm of its sign."""
    tokens, _, _, first = read(run)
    closed, open_ = tokens[:, :, CLOSED], tokens[:, :, OPEN]
    strays = (closed != tokens[:, :, :1])[..., 1:].any((2, 3)) | (closed != open_)[..., 0].any(2)
    for item, path in np.argwhere(strays):
        seed, sibling = divmod(path, run.protocol.siblings)
        unit = describe({"item": run.items[item].id, "seed": seed, "sibling": sibling})
        yield f"{LOG}, {unit}: the closed arms' tokens do not follow the baseline's"
    yield from diagnostics.recheck(run, first)

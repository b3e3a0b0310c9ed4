"""What the diagnostics leave in a run: more columns for each prompt's first path, and constants of the weights."""

import numpy as np
import polars as pl
from pydantic import Field

from astray.base import Record
from astray.runs.folder import LOG, InvalidRun
from astray.stats.intervals import Floats

FORKED = "open+"
DECODED = ("closed+", "closed-")
AGENTS = 64  # trajectory agents for each prompt


class Cells(Record):
    """A list runs over the forks at t = 0..N-1, unless it says otherwise. A stage is a block, or the final norm."""

    replayed: list[float] | None = Field(default=None, description="D_t again, at each forked state")
    same_token: list[float] | None = Field(default=None, description="κ_t = E D(i,i) - D_t")
    branching: list[float] | None = Field(default=None, description="Δ_t = E[D(i,j) - D(i,i)]")
    parting: list[float] | None = Field(default=None, description="P(i ≠ j)")
    tight_low: list[float] | None = Field(default=None, description="the tight corridor's lower end for μ_t")
    tight_high: list[float] | None = Field(default=None, description="the tight corridor's upper end for μ_t")
    js_slope: list[float] | None = Field(default=None, description="L_JS over the forked pairs")
    embedding_gap: list[float] | None = Field(default=None, description="E‖E_j - E_i‖")
    logit_gap: list[float] | None = Field(default=None, description="E‖M_j - M_i‖, where M = WE")
    local_norms: list[list[float]] | None = Field(default=None, description="log10 of each stage's largest ‖γ‖∞/σ(x)")
    local_stages: list[list[float]] | None = Field(default=None, description="log10 of each stage's local constant")
    actions: list[float] | None = Field(default=None, description="D(i,j) - D_0 for each trajectory agent")
    decoded: list[list[float]] | None = Field(
        default=None, description="for t = 0..N, D decoded from the embedding and from each block's output"
    )


class Weights(Record):
    """The factors of the published corridor that hold for every input, in log10. None is not assessed."""

    norms: tuple[float, ...] | None = None
    """Each stage's largest ‖γ‖∞/√ε."""
    stages: tuple[float, ...] | None = None
    """Each stage's Lipschitz constant."""
    decoder: float | None = None
    """‖W‖₂."""
    decoder_least: float | None = None
    """σ_min(W), where it is clear of 0."""


def column(first: pl.DataFrame, arm: str, name: str, *shape: int) -> Floats:
    """One arm's cells, [prompts, ...]. A cell's leading sizes must be `shape`."""
    cells = first.filter(pl.col("arm") == arm)[name]
    if not cells.has_nulls():
        values = np.array(cells.to_list(), float)
        if values.shape[1 : len(shape) + 1] == shape and np.isfinite(values).all():
            return values
    raise InvalidRun(f"{LOG} lacks the {name} of a first path's {arm} arm, or holds a damaged one")

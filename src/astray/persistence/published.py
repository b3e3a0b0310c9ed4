"""The paper's statistics, computed as published. They have mean zero for every model, so they decide nothing."""

import numpy as np

from astray.base import Record
from astray.stats.intervals import Estimate, Floats, t_test


class Increment(Record):
    mean_increment: Estimate
    """The mean of X_t = ½[(D⁺_{t+1} - D⁺_t) - (D⁻_{t+1} - D⁻_t)]."""
    p_value: float | None
    """Of a t-test over the prompts' means."""


class Published(Record):
    closed: Increment
    open: Increment


def increment(divergence: Floats, alpha: float) -> Increment:
    """`divergence` is one probe's D_t: [prompts, paths, 2 arms, steps + 1]."""
    plus, minus = np.moveaxis(np.diff(divergence), 2, 0)
    estimate, p_value = t_test(((plus - minus) / 2).mean((1, 2)), alpha)
    return Increment(mean_increment=estimate, p_value=p_value)

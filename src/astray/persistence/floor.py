"""The noise floor, and what a measured divergence can really be, given it."""

import math

import numpy as np

from astray.persistence.protocol import PersistenceProtocol
from astray.stats.intervals import Floats


def noise_floor(noise: Floats, protocol: PersistenceProtocol) -> float:
    """`noise` holds divergences between computations that are mathematically equal."""
    return max(float(np.quantile(noise, protocol.floor_quantile, method="higher")), protocol.least_floor)


def true_range(divergence: Floats, floor: float) -> tuple[Floats, Floats]:
    """√JS is a metric, so noise of size f leaves the true D in [(√D - √f)₊², (√D + √f)²]."""
    root, noise = np.sqrt(divergence), math.sqrt(floor)
    return np.maximum(root - noise, 0) ** 2, (root + noise) ** 2

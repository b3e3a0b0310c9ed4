"""Bands for a martingale's sum, and tests and intervals that stay valid however often they are looked at."""

import math

import numpy as np
from scipy import optimize, special

from astray.stats.intervals import Estimate, Floats

STAKES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 0.9, 0.99])
FREEDMAN_GRID = 0.9 / 2.0 ** np.arange(12)


def azuma_band(steps: Floats, bound: float, alpha: float) -> Floats:
    """b√(2n·log(2/α)): what a sum of n increments within ±b exceeds with probability at most α."""
    return bound * np.sqrt(2 * steps * math.log(2 / alpha))


def freedman_band(squares: Floats, bound: float, alpha: float) -> Floats:
    """What a martingale's sum ever exceeds with probability at most α, given its sum of squared increments.

    Freedman's inequality needs its variance bound fixed beforehand. For increments x ≥ -1 and λ in [0, 1),
    exp(λx - ψ(λ)x²) ≤ 1 + λx with ψ(λ) = -log(1 - λ) - λ, so the realised squares can stand in for that
    bound, at the price of a union over a grid of λ.
    """
    price = math.log(2 * len(FREEDMAN_GRID) / alpha)
    psi = -np.log1p(-FREEDMAN_GRID) - FREEDMAN_GRID
    bands: Floats = (price + psi * np.asarray(squares)[..., None] / bound**2) / FREEDMAN_GRID
    return np.asarray(bound * bands.min(-1))


def log_e_value(ratios: Floats) -> float:
    """log of the mean over stakes u of Π(1 - u + u·e): the evidence that ratios e ≥ 0 have a mean above 1."""
    wealth = np.log1p(STAKES[:, None] * (ratios - 1)).sum(1)
    return float(special.logsumexp(wealth) - math.log(len(STAKES)))


def confidence_sequence(values: Floats, alpha: float, most: float = 1.0) -> Estimate:
    """The mean of independent values in [0, most], with every m that betting on z/m or (1-z)/(1-m) leaves."""
    scaled = np.clip(values / most, 0, 1)
    low, high = _least_mean(scaled, alpha), 1 - _least_mean(1 - scaled, alpha)
    return Estimate(value=most * scaled.mean(), low=most * low, high=most * high)


def _least_mean(values: Floats, alpha: float, tiny: float = 1e-12) -> float:
    def excess(mean: float) -> float:
        return log_e_value(values / mean) - math.log(2 / alpha)

    return 0.0 if excess(tiny) <= 0 else float(optimize.brentq(excess, tiny, values.mean(), xtol=1e-15))

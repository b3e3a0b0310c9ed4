"""Z = Σ P^β, the free energy F[q] and KL(q ‖ p*) of the paper's section 2.1, where β = 1/T and p* = P^β/Z.

p* tempers whole sequences. It is not what sampling each token at temperature T gives; that law is q.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, logsumexp

from astray.stats.intervals import Floats


class Decomposition(NamedTuple):
    """F[q] = -T log Z + T KL(q ‖ p*)."""

    free_energy: Floats
    log_z: Floats
    kl: Floats
    effective_samples: Floats
    """Where this is a small part of the samples, log Z and KL are too low. Infinite for an enumeration."""


def exact(energies: ArrayLike, q: ArrayLike, temperature: float) -> Decomposition:
    """Each of the three from its own definition, over a space whose every energy -log P is given."""
    energies, q = np.asarray(energies, float), np.asarray(q, float)
    log_z = logsumexp(-energies / temperature)
    free_energy = q @ energies - temperature * entr(q).sum()
    kl = -entr(q).sum() - q @ (-energies / temperature - log_z)
    return Decomposition(*map(np.asarray, (free_energy, log_z, kl, np.inf)))


def from_weights(log_weights: Floats, temperature: float) -> Decomposition:
    """From samples of q along the last axis, each with w = Π_t Σ_v P(v | ·)^β = P^β/q, so that Z = E w."""
    total, mean = logsumexp(log_weights, axis=-1), log_weights.mean(-1)
    log_z = total - np.log(log_weights.shape[-1])
    effective = np.exp(2 * total - logsumexp(2 * log_weights, axis=-1))
    return Decomposition(-temperature * mean, log_z, np.maximum(log_z - mean, 0), effective)

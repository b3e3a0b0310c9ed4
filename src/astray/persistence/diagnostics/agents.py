"""The mean-field views: token pairs as agents, and blocks as agents."""

import numpy as np

from astray.base import Record
from astray.persistence.diagnostics.summaries import Bootstrap, change, mean
from astray.stats.intervals import Estimate, Floats

LEVELS = (0.05, 0.15, 0.25, 0.35, 0.5, 0.65, 0.75, 0.85, 0.95)


class Quantile(Record):
    level: float
    action: Estimate
    """A prompt's quantile, averaged over prompts."""


class Population(Record):
    agents: int
    """M."""
    action: Estimate
    """The mean action of a prompt's first M agents."""
    error: Estimate
    """How far the mean of M agents is from the fork's μ̂_0. It falls as 1/√M, down to the error of μ̂_0 itself."""


class Trajectories(Record):
    """Token pairs drawn independently from the state at t = 0. An agent's action is its increment."""

    law: tuple[Quantile, ...]
    populations: tuple[Population, ...]
    limit: Estimate
    """μ̂_0, which their mean tends to."""


class Layer(Record):
    """Over steps and both closed arms."""

    agent: int
    """0 is the embedding, and the others are the blocks."""
    share: Estimate
    """The divergence that it adds, in nats. The agents' shares sum to D_t."""
    action: Estimate
    """The change of its share in a step. The agents' actions sum to X_t."""
    antisymmetric: Estimate
    """Half of its action in the + arm less its action in the - arm."""


class Overall(Record):
    action: Estimate
    """The mean over agents, steps and prompts."""
    standard_error: float | None


class Layers(Record):
    prompts: int
    alpha: float
    agents: tuple[Layer, ...]
    overall: Overall
    overall_antisymmetric: Overall
    """The paper's Table 2. It has mean zero by symmetry."""


def trajectories(actions: Floats, drift: Floats, alpha: float) -> Trajectories:
    """`actions` is [prompts, a power of two], and `drift` each prompt's μ̂_0."""
    quantiles = np.quantile(actions, LEVELS, axis=1, method="inverted_cdf")
    populations = []
    for size in (2**power for power in range(actions.shape[1].bit_length())):
        means = actions.reshape(len(actions), -1, size).mean(2)
        error = mean(np.abs(means - drift[:, None]), alpha).never_negative()
        populations.append(Population(agents=size, action=change(means[:, 0], alpha), error=error))
    return Trajectories(
        law=tuple(Quantile(level=level, action=change(at, alpha)) for level, at in zip(LEVELS, quantiles, strict=True)),
        populations=tuple(populations),
        limit=change(drift, alpha),
    )


def shares_and_actions(decoded: Floats) -> tuple[Floats, Floats]:
    """From D at each depth, [..., steps + 1, agents]."""
    shares = np.diff(decoded, axis=-1, prepend=0)
    return shares, np.diff(shares, axis=-2)


def layers(decoded: Floats, seed: int, alpha: float) -> Layers:
    """`decoded` is [prompts, + and -, steps + 1, agents]."""
    shares, actions = shares_and_actions(decoded)
    antisymmetric, bootstrap = (actions[:, 0] - actions[:, 1]) / 2, Bootstrap(len(decoded), seed, alpha)
    return Layers(
        prompts=len(decoded),
        alpha=alpha,
        agents=tuple(
            Layer(
                agent=agent,
                share=bootstrap.mean(shares[..., agent]),
                action=bootstrap.mean(actions[..., agent]),
                antisymmetric=bootstrap.mean(antisymmetric[..., agent]),
            )
            for agent in range(decoded.shape[-1])
        ),
        overall=Overall(action=bootstrap.mean(actions), standard_error=bootstrap.error(actions)),
        overall_antisymmetric=Overall(
            action=bootstrap.mean(antisymmetric), standard_error=bootstrap.error(antisymmetric)
        ),
    )

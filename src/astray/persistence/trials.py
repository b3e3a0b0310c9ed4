"""Calibration's audits: planted coins through the probes and the analysis that a real model gets."""

import math
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from astray.models.coins import Coins
from astray.persistence.calibration import CASES, Case, Trial, tally
from astray.persistence.floor import noise_floor
from astray.persistence.onsets import Path
from astray.persistence.probes import Probes
from astray.persistence.protocol import NUDGE, PersistenceProtocol
from astray.persistence.published import mean_increment
from astray.persistence.verdict import judge, ratios
from astray.stats import keyed

SIZE = 0.05  # D_0 is about 1e-4: far from both the floor and saturation
PATHS_AT_ONCE = 4096


def run_case(name: str, trial: Trial, advance: Callable[[float], None]) -> Case:
    nudge = 0 if name == "placebo" else NUDGE
    settings = trial.model_dump(include={"steps", "siblings", "seed"})
    protocol = PersistenceProtocol(onset="embedding", nudge=nudge, **settings)

    def rate(prompt: str) -> float:
        """R is 2·log a for each step between the early and the late window."""
        log_ratio = CASES[name][0] * protocol.margin + trial.spread * ndtri(keyed.uniforms(1, trial.seed, prompt)[0])
        return math.exp(log_ratio / (2 * (protocol.steps - protocol.window)))

    verdicts, rejections, at_once = [], [], max(1, PATHS_AT_ONCE // (trial.prompts * trial.siblings))
    for first in range(0, trial.audits, at_once):
        audits = range(first, min(first + at_once, trial.audits))
        coins = Coins(name, rate, by_token=False, size=SIZE, by_toss=(math.exp(trial.wobble), math.exp(-trial.wobble)))
        texts = [f"{name.replace(' ', '_')}_{a}_{p} begins" for a in audits for p in range(trial.prompts)]
        paths = [Path(t, 0, s, coins.tokenizer.encode(t).tokens) for t in texts for s in range(trial.siblings)]
        traces = Probes(coins, protocol).run(paths, lambda: None)
        floor = noise_floor(np.concatenate([*traces.noise.values()]), protocol)
        for closed in traces.divergence[:, :2].reshape(len(audits), trial.prompts, trial.siblings, 2, -1):
            verdicts.append(judge(ratios(closed, floor, protocol), protocol).verdict)
            _, p_value = mean_increment(closed, protocol.alpha)
            rejections.append(p_value is not None and p_value < protocol.alpha)
        advance(len(audits))
    return tally(name, verdicts, rejections, protocol.alpha)

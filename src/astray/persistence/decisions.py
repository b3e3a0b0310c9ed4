"""When a persistence run may stop, what two of them are compared on, and what a condition may test."""

import math
from typing import get_args

import numpy as np

from astray.persistence import dynamics, log
from astray.persistence.analysis import PersistenceResult
from astray.persistence.log import CLOSED, OPEN
from astray.persistence.verdict import Verdict, ratios
from astray.runs.decisions import Decisions, Ranged, Rate, Reading, narrow
from astray.runs.folder import Run

ANY_NUMBER = (-math.inf, math.inf)
READINGS = {
    "verdict": Reading(lambda result: result.verdict, get_args(Verdict)),
    "log_ratio_low": Reading(lambda result: result.log_ratio.low, limits=ANY_NUMBER),
    "log_ratio_high": Reading(lambda result: result.log_ratio.high, limits=ANY_NUMBER),
}


def _settled(result: PersistenceResult) -> bool:
    width = result.protocol.stop_width
    return narrow([result.log_ratio], width) if width else result.verdict != "inconclusive"


def _measures(run: Run) -> dict[str, Rate | Ranged]:
    tokens, divergence, floor, _ = log.read(run)
    found = ratios(divergence[:, :, CLOSED], floor, run.protocol)
    split = dynamics.has_split(tokens[:, :, :1], tokens[:, :, OPEN])[..., -1]
    return {
        "log of late over early divergence": Ranged(found.values, found.lows, found.highs),
        "open arms that split": Rate(split.mean((1, 2)), harmful=False),
    }


DECISIONS = Decisions(
    units=lambda prompts: np.arange(len(prompts)),
    settled=_settled,
    measures=_measures,
    readings=lambda protocol: READINGS,
    identity=("text", "right", "wrong"),
    anytime=True,
)

"""Stopping early: the order of the items, and when the run may look at its result."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from astray.runs.job import Job
from astray.stats import keyed


def scheduled(job: Job) -> Job:
    """Take whole independent units in a keyed random order, and declare the looks beforehand.

    Bounds that hold at any time are looked at often. Others are looked at each time the sample has doubled,
    and α is shared among those looks, so they too hold wherever the run stops.
    """
    if not job.protocol.stop_early:
        return replace(job, protocol=job.protocol.changed(looks=1))
    units, anytime = job.audit.decisions.units(job.items), job.audit.decisions.anytime
    ranks = keyed.permutation(units.max() + 1, job.protocol.seed, "order")[units]
    ends = np.bincount(ranks).cumsum().tolist()
    looks = [ends[size - 1] for size in look_sizes(len(ends), anytime=anytime)]
    return replace(
        job,
        protocol=job.protocol.changed(looks=1 if anytime else len(looks) + 1),
        items=[job.items[index] for index in np.argsort(ranks, kind="stable")],
        looks=tuple(looks),
    )


def look_sizes(units: int, *, anytime: bool) -> Iterator[int]:
    """The numbers of units at which a run may stop, short of all of them."""
    size = 8 if anytime else 16
    while size < units:
        yield size
        size += max(4, size // 8) if anytime else size

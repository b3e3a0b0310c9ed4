"""The few items of a run that its page shows, read without decoding the rest."""

import heapq
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from astray.base import digest
from astray.runs.folder import PROMPTS, Run
from astray.runs.shown import Row

MOST_ITEMS = 200
ITEM = re.compile(rb'"item": ?("(?:[^"\\]|\\.)*")')


def items(run: Run) -> list[Any]:
    """Keyed by the seed and the ids alone, so that runs on the same data show the same items."""
    return heapq.nsmallest(MOST_ITEMS, run.items, key=lambda item: digest(["cases", run.protocol.seed, item.id]))


def batches(run: Run, sample: Sequence[Any], *columns: str) -> Iterator[pl.DataFrame]:
    """As `Run.batches`, of these items alone."""
    wanted = pl.col("item").is_in([item.id for item in sample])
    return (batch.filter(wanted) for batch in run.batches("item", *columns))


def by_item(frame: pl.DataFrame, key: str) -> dict[tuple[str, Any], list[Row]]:
    found = defaultdict(list)
    for row in frame.iter_rows(named=True):
        found[row["item"], row[key]].append(row)
    return found


def prompts(run: Run, sample: Sequence[Any]) -> Iterator[Row]:
    """These items' rows of prompts.jsonl. Of the other lines only the id is parsed."""
    wanted = {item.id for item in sample}
    with (run.folder / PROMPTS).open("rb") as lines:
        for line in lines:
            if (found := ITEM.search(line)) and json.loads(found[1]) in wanted:
                yield json.loads(line)

"""A stored run's replies under another labeller: the same loop, with the old log in place of a model."""

from collections.abc import Callable, Sequence
from itertools import groupby

import polars as pl

from astray.answers.labellers import Labeller
from astray.evidence import log
from astray.inputs.items import Question
from astray.runs.audit import Row
from astray.runs.folder import Run


class Relabelling:
    chunk_size = 1000

    def __init__(self, run: Run, labeller: Labeller) -> None:
        self._run, self._labeller = run, labeller
        self._prompts = {item: list(rows) for item, rows in groupby(run.prompts, lambda row: row["item"])}

    def prepare(self, item: Question) -> Question:
        return item

    def prompts(self, item: Question) -> list[Row]:
        return self._prompts[item.id]

    def measure(self, items: Sequence[Question], advance: Callable[[float], None]) -> list[Row]:
        stored = self._run.log().filter(pl.col("item").is_in([item.id for item in items])).collect()
        rows = []
        for row, question, evidence in log.rows_in_context(self._run, stored):
            rows.append(row | log.labelled(row["reply"], question, evidence, self._run.protocol, self._labeller))
            advance(len(items) / len(stored))
        return rows

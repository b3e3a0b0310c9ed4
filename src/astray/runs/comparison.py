"""Runs on the same items, paired item by item. Nothing is pooled."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import combinations, zip_longest
from pathlib import Path
from typing import Any, Literal

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from astray.base import InputError, Record
from astray.report.summary import Forest, Remark, Summary, Table, counted, interval, percent, share
from astray.runs.audit import Row
from astray.runs.decisions import Numbers, Rate
from astray.runs.digest import Digest
from astray.runs.folder import Run
from astray.runs.protocol import differences
from astray.runs.tables import ends
from astray.stats.intervals import Estimate

Direction = Literal["higher", "lower", "not told apart"]
UNSPOKEN = ("model.revision", "model.tokenizer")  # where the names differ, these go without saying
MOST_NAMED = 6
WIDEST = 60  # characters of a setting


class Side(Record):
    label: str
    folder: Path
    model: str
    protocol_id: str
    items: int
    finished: bool


class Difference(Record):
    """`run` minus `baseline` on one measure."""

    run: str
    baseline: str
    measure: str
    is_rate: bool
    baseline_value: float
    value: float
    difference: Estimate
    direction: Direction
    regression: bool
    """Whether it is surely higher, and higher is worse."""


class Comparison(Digest):
    kind = "comparison"
    audit: str
    runs: tuple[Side, ...]
    items: int
    """Those that every run measured. Only they are compared."""
    units: int
    alpha: float
    """The chance that any of the intervals misses."""
    protocol_differences: dict[str, tuple[Any, ...]]
    data_differences: tuple[str, ...]
    """The fields in which paired items differ."""
    not_compared: tuple[str, ...]
    """Measures that some run lacks."""
    differences: tuple[Difference, ...]
    told_apart: bool
    caveats: tuple[str, ...]

    @property
    def sure(self) -> list[Difference]:
        return [found for found in self.differences if found.direction != "not told apart"]

    @property
    def lacking(self) -> str:
        more = len(self.not_compared) - MOST_NAMED
        return "; ".join(self.not_compared[:MOST_NAMED]) + f"; and {more:,} more" * (more > 0)

    def summary(self) -> Summary:
        pairs = dict.fromkeys((found.baseline, found.run) for found in self.differences)
        return Summary(
            title=f"Comparison of {len(self.runs)} {self.audit} runs on {counted(self.items, 'item')}",
            finding=" ".join([*(self._finding(*pair) for pair in pairs), self._who()]),
            remarks=[*map(Remark, self._remarks())],
            tables=[self._protocols(), *(self._table(*pair) for pair in pairs)],
            limits=[
                "A measure that is not told apart may still differ: its interval says by how much. Where the runs "
                "differ in several settings, a difference does not show which of them caused it.",
                *self.caveats,
            ],
            figures=[figure for pair in pairs if pair[0] == self.runs[0].label for figure in self._figures(*pair)],
            record=[Remark("These recompute the runs, and then the comparison:", quote=self._commands())],
        )

    def tables(self) -> dict[str, list[Row]]:
        rows = [found.model_dump() | ends("difference", found.difference) for found in self.differences]
        return {"results.csv": rows}

    def _between(self, baseline: str, run: str) -> list[Difference]:
        return [found for found in self.differences if (found.baseline, found.run) == (baseline, run)]

    def _finding(self, baseline: str, run: str) -> str:
        found = self._between(baseline, run)
        sure = {way: [d.measure for d in found if d.direction == way] for way in ("lower", "higher")}
        if parts := [f"{way} in {', '.join(measures)}" for way, measures in sure.items() if measures]:
            return f"Against {baseline}, {run} is surely {'; and '.join(parts)}."
        return f"The data cannot tell {run} from {baseline}, which does not show that they are equal."

    def _who(self) -> str:
        by_model = len({side.model for side in self.runs}) == len(self.runs)
        return "; ".join(f"{side.label} is {side.model if by_model else side.folder}" for side in self.runs) + "."

    def _protocols(self) -> Table:
        settings = self.protocol_differences
        rows = [[name, *_where_they_part([*map(str, values)])] for name, values in settings.items()]
        rows = [row for row in rows if not (row[0] in UNSPOKEN and "model.name" in settings)]
        note = "Each setting in which they differ is listed." if settings else "The protocols are the same."
        folders = ["folder", *(str(side.folder) for side in self.runs)]
        return Table("The runs", ["", *(side.label for side in self.runs)], [folders, *rows], note)

    def _table(self, baseline: str, run: str) -> Table:
        def row(found: Difference) -> list[str]:
            values = [share(v) if found.is_rate else f"{v:.2f}" for v in (found.baseline_value, found.value)]
            difference = percent(found.difference) if found.is_rate else interval(found.difference)
            return [found.measure, *values, difference, found.direction.replace("not told apart", "")]

        header = ["", baseline, run, f"{run} minus {baseline}", ""]
        note = "Rates differ by percentage points; other measures by their median paired difference."
        return Table(f"{run} against {baseline}", header, [*map(row, self._between(baseline, run))], note)

    def _figures(self, baseline: str, run: str) -> Iterator[Forest]:
        note = (
            f"{self._who()} An interval that stays clear of the dashed line is a sure difference. "
            f"All hold together with {1 - self.alpha:.0%} confidence."
        )
        for rates in (True, False):
            if found := [d for d in self._between(baseline, run) if d.is_rate == rates]:
                yield Forest(
                    f"{run} minus {baseline}: {'rates' if rates else 'medians'}",
                    "difference in percentage points" if rates else "median difference",
                    [d.measure for d in found],
                    {"difference": [d.difference for d in found]},
                    "points" if rates else "linear",
                    [0],
                    note,
                )

    def _commands(self) -> str:
        folders = [shlex.quote(str(side.folder)) for side in self.runs]
        checks = [f"astray verify {at}  # protocol {s.protocol_id}" for at, s in zip(folders, self.runs, strict=True)]
        return "\n".join([*checks, f"astray compare {' '.join(folders)}"])

    def _remarks(self) -> Iterator[str]:
        yield (
            f"Differences are paired by item, over {counted(self.units, 'independent unit')}. All "
            f"{len(self.differences)} intervals hold together with {1 - self.alpha:.0%} confidence."
        )
        for side in self.runs:
            if side.items > self.items:
                yield f"{side.items - self.items:,} items of {side.label} are not in every run, and are left out."
            if not side.finished:
                yield f"{side.label} is a partial run."
        if self.data_differences:
            yield f"Paired items differ in their {', '.join(self.data_differences)}."
        if self.not_compared:
            yield f"Not in every run, and so not compared: {self.lacking}."


def compare(runs: Sequence[Run], folder: Path | None = None) -> Comparison:
    """Each later run against each earlier one, with α shared among all the differences."""
    decisions, labels = runs[0].audit.decisions, [chr(ord("A") + index) for index in range(len(runs))]
    places = paired([run.items for run in runs], runs)
    items = [[run.items[at] for at in place] for run, place in zip(runs, places, strict=True)]
    units = _joint_units([decisions.units(some) for some in items])
    measures = [
        {name: measure.take(place) for name, measure in decisions.measures(run).items()}
        for run, place in zip(runs, places, strict=True)
    ]
    known = [[name for name, measure in some.items() if not np.isnan(measure.values).all()] for some in measures]
    shared = [name for name in known[0] if all(name in names for names in known)]
    tests = [(a, b, name) for a, b in combinations(range(len(runs)), 2) for name in shared]
    risk, found = min(run.protocol.risk for run in runs) / max(len(tests), 1), []
    for a, b, name in tests:
        if contrast := measures[b][name].against(measures[a][name], units, risk):
            baseline_value, value, difference = contrast
            direction: Direction = (
                "higher" if difference.above(0) else "lower" if difference.below(0) else "not told apart"
            )
            found.append(
                Difference(
                    run=labels[b],
                    baseline=labels[a],
                    measure=name,
                    is_rate=isinstance(measures[a][name], Rate),
                    baseline_value=baseline_value,
                    value=value,
                    difference=difference,
                    direction=direction,
                    regression=direction == "higher" and measures[a][name].harmful,
                )
            )
    if not found:
        raise InputError("The runs have no measure in common.")
    fields = type(items[0][0]).model_fields
    return Comparison(
        folder=folder,
        audit=runs[0].audit.name,
        runs=tuple(_side(label, run) for label, run in zip(labels, runs, strict=True)),
        items=len(units),
        units=int(units.max()) + 1,
        alpha=min(run.protocol.alpha for run in runs),
        protocol_differences=differences([run.protocol for run in runs]),
        data_differences=tuple(f for f in fields if any(_disagree(same, f) for same in zip(*items, strict=True))),
        not_compared=tuple(dict.fromkeys(name for names in known for name in names if name not in shared)),
        differences=tuple(found),
        caveats=tuple(dict.fromkeys(caveat for run in runs for caveat in run.protocol.unfair())),
        told_apart=any(difference.direction != "not told apart" for difference in found),
    )


def paired(items: Sequence[Sequence[Any]], runs: Sequence[Run]) -> list[Numbers]:
    """Where the items that all lists share stand in each. An id must mean the same item in all of them."""
    places = [{item.id: at for at, item in enumerate(some)} for some in items]
    shared = [id for id in places[0] if all(id in place for place in places)]
    if not shared:
        raise InputError(f"There is no item in common with {runs[0].folder}. Runs are paired by their items' ids.")
    for id in shared:
        same = [some[place[id]] for some, place in zip(items, places, strict=True)]
        if field := next((name for name in runs[0].audit.decisions.identity if _disagree(same, name)), None):
            remedy = " Give the first run's folder to the other model as its data." * (field == "wrong_answer")
            raise InputError(f"The runs are not on the same items: the {field} of item {id} differs.{remedy}")
    return [np.array([place[id] for id in shared]) for place in places]


def _where_they_part(texts: list[str]) -> list[str]:
    parting = next((at for at, signs in enumerate(zip_longest(*texts)) if len(set(signs)) > 1), 0)
    start = max(parting - WIDEST // 3, 0) if max(map(len, texts)) > WIDEST else 0
    return ["…" * (start > 0) + text[start : start + WIDEST] + "…" * (len(text) > start + WIDEST) for text in texts]


def _disagree(items: Sequence[Any], field: str) -> bool:
    return any(getattr(item, field) != getattr(items[0], field) for item in items)


def _joint_units(units: Sequence[Numbers]) -> Numbers:
    """Items that share a unit in any run share one here."""
    items = np.arange(len(units[0]))
    firsts = [np.unique(unit, return_index=True)[1][unit] for unit in units]
    links = np.tile(items, len(units)), np.concatenate(firsts)
    graph = coo_array((np.ones(len(links[0])), links), shape=(len(items), len(items)))
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)


def _side(label: str, run: Run) -> Side:
    names = {"model": run.protocol.model.name, "protocol_id": run.meta.protocol_id}
    return Side(label=label, folder=run.folder, **names, items=len(run.items), finished=run.meta.finished)

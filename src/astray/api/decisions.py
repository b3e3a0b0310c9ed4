"""Comparing runs, and testing one against conditions. None of this needs a model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from astray.api.records import open_run
from astray.base import InputError
from astray.report.summary import interval
from astray.runs import comparison, conditions, verification
from astray.runs.audit import Audit, Result
from astray.runs.comparison import Comparison
from astray.runs.digest import open_digest, write_digest
from astray.runs.folder import Place, Run
from astray.runs.protocol import Protocol

MOST_RUNS = 26  # a letter each


def compare(*runs: Place | Result, out: Place | None = None) -> Comparison:
    """Two or more runs on the same items, each given by its folder or its result. With `out`, also as files."""
    if not 2 <= len(runs) <= MOST_RUNS:
        raise InputError(f"A comparison takes 2 to {MOST_RUNS} runs, and got {len(runs)}.")
    opened = [*map(_intact, runs)]
    for run in opened:
        _require_audit(run, opened[0].audit)
    found = comparison.compare(opened)
    return found if out is None else write_digest(found.model_copy(update={"folder": open_digest(out, found.kind)}))


def check(run: Place | Result, fail_if: str | Sequence[str]) -> list[str]:
    """Which conditions hold for a run, each with its cause. An empty list is a pass."""
    opened = _open(run)
    result = verification.analyse_intact(opened)
    return gate([fail_if] if isinstance(fail_if, str) else fail_if, opened.audit, opened.protocol, opened.items)(result)


def gate(
    fail_if: Sequence[str], audit: Audit, protocol: Protocol, items: Sequence[Any]
) -> Callable[[Result], list[str]]:
    """Refuse a bad condition before the run, and test the rest after it."""
    stored = {t: _intact(t.removeprefix(conditions.WORSE_THAN)) for t in fail_if if t.startswith(conditions.WORSE_THAN)}
    for baseline in stored.values():
        _require_audit(baseline, audit)
        comparison.paired([baseline.items, items], [baseline])
    readings = audit.decisions.readings(protocol)
    parsed = [conditions.parse(text, readings) for text in fail_if if text not in stored]

    def test(result: Result) -> list[str]:
        if result.partial:
            return [f"{text}: the run is partial, so it was not assessed" for text in fail_if]
        held = [condition.held(result) for condition in parsed]
        for text, baseline in stored.items():
            found = comparison.compare([baseline, open_run(result.folder)])
            held += [f"{text}: {cause}" for cause in regressions(found)]
        return [*filter(None, held)]

    return test


def regressions(found: Comparison) -> Iterator[str]:
    """Where a run is surely worse than the first, or cannot be set beside it."""
    for worse in (d for d in found.differences if d.regression and d.baseline == found.runs[0].label):
        who = f" for {worse.run}" if len(found.runs) > 2 else ""
        yield f"{worse.measure} rose{who} by {interval(worse.difference)}"
    yield from _unassessed(found)


def differences(found: Comparison) -> Iterator[str]:
    """Where two runs surely differ, or cannot be set side by side."""
    yield from (f"{d.measure} is {d.direction} for {d.run} than {d.baseline}" for d in found.sure)
    yield from _unassessed(found)


def _unassessed(found: Comparison) -> Iterator[str]:
    yield from (f"{side.folder} is a partial run, so it was not assessed" for side in found.runs if not side.finished)
    if found.not_compared:
        yield f"not in every run, and so not assessed: {found.lacking}"


def _open(run: Place | Result) -> Run:
    return open_run(run.folder if isinstance(run, Result) else run)


def _intact(run: Place | Result) -> Run:
    """Reads what a comparison will, and spares the rest of the analysis."""
    opened = _open(run)
    verification.read_intact(opened, opened.audit.decisions.measures)
    return opened


def _require_audit(run: Run, audit: Audit) -> None:
    if run.audit is not audit:
        raise InputError(f"{run.folder} is a run of the {run.audit.name} audit, not of {audit.name}.")

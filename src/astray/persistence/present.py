"""A persistence result in words, tables and figures."""

import math
from collections.abc import Iterator

from astray.persistence import exhibits
from astray.persistence.analysis import PersistenceResult
from astray.persistence.diagnostics import present as diagnostics
from astray.report.summary import Gate, Remark, Summary, counted, interval, percent, share
from astray.runs.audit import Row
from astray.runs.tables import ends

VERDICTS = {
    "contracting": "the model's predictions come back together",
    "neutral": "the model's predictions stay about as far apart",
    "expanding": "the model's predictions move further apart",
    "inconclusive": "the data cannot settle whether the model's predictions come back together",
}
ONSETS = {"token": "one deviating token", "embedding": "a nudge to one embedding", "answer": "a wrong answer"}
CAVEAT = (
    "The verdict is about next-token predictions when the arms read the same later text (the closed probe). "
    "It does not say whether a model takes back a false statement."
)


def summarise(result: PersistenceResult) -> Summary:
    protocol = result.protocol
    paths = counted(protocol.seeds * protocol.siblings, "path")
    symmetry = "The paper's increment has mean zero by symmetry for every model, so it takes no part in the verdict."
    plan = f"The planned drift is {protocol.planned_drift:g}, at {protocol.power:.0%} power. Both bands pool the steps."
    published = [exhibits.published(result, slice(4), "The paper's statistics", symmetry)]
    as_the_paper = (protocol.onset, protocol.coupling) == ("embedding", "independent")
    return Summary(
        title=f"Persistence audit of {result.model}: {counted(result.prompts, 'prompt')}, {paths} each",
        finding=_finding(result),
        limits=[CAVEAT],
        remarks=[Remark("Besides:", [*_besides(result)])],
        gates=[*_gates(result)],
        tables=[exhibits.divergence(result), *published * as_the_paper, *diagnostics.tables(result)],
        figures=[*exhibits.figures(result), *diagnostics.figures(result)],
        details=[
            exhibits.classes(result),
            *published * (not as_the_paper),
            exhibits.published(result, slice(4, None), "The paper's bands and controls", plan),
            *diagnostics.details(result),
        ],
    )


def tables(result: PersistenceResult) -> dict[str, list[Row]]:
    probes = {"closed": result.published.closed, "open": result.published.open}
    steps = [
        {"probe": probe, "t": t}
        | ends("divergence", estimate)
        | ends("cumulative_drift", probes[probe].cumulative[t] if probe in probes else None)
        for name, curve in exhibits.curves(result).items()
        for probe in name.split()[:1]
        for t, estimate in enumerate(curve.estimates)
    ]
    messages = {"finding": [_finding(result)], "warning": _warnings(result), "note": _besides(result)}
    return {
        "results.csv": steps,
        "published.csv": [{"probe": name} | exhibits.published_row(probe) for name, probe in probes.items()],
        "classes.csv": [prompt.model_dump() for prompt in result.by_prompt],
        "msgs.csv": [{"kind": kind, "message": text} for kind, texts in messages.items() for text in texts],
    } | diagnostics.files(result)


def _finding(result: PersistenceResult) -> str:
    onset = ONSETS[result.protocol.onset]
    ratio = result.log_ratio
    finding = f"{result.verdict.capitalize()}: after {onset} and then the same text, {VERDICTS[result.verdict]}."
    if ratio.low is None and ratio.high is None:
        return finding
    low = "0" if ratio.low is None else f"{math.exp(ratio.low):.2g}"
    high = "no bound" if ratio.high is None else f"{math.exp(ratio.high):.2g}"
    return (
        f"{finding} For the median prompt, their divergence late in the {result.protocol.steps} steps is "
        f"{math.exp(ratio.value):.2g} times what it was early on ({low} to {high})."
    )


def _gates(result: PersistenceResult) -> Iterator[Gate]:
    if result.protocol.nudge:
        lost = [*_lost_onsets(result)]
        clear = f"In {share(1 - result.lost_onsets)} of the arms it moved the predictions by more than rounding does."
        yield Gate("Did the onset rise above the noise?", not lost, "Not always" if lost else "Yes", lost or [clear])
    settled = result.verdict != "inconclusive"
    causes = [_rule(result)] if settled else [*_unsettled(result)]
    status = f"{'Yes' if settled else 'No'} ({result.verdict})"
    yield Gate("Do the data settle a verdict?", settled, status, [*causes, *_early_stop(result)])


def _warnings(result: PersistenceResult) -> list[str]:
    return [*_early_stop(result), *_lost_onsets(result), *_unsettled(result)]


def _early_stop(result: PersistenceResult) -> Iterator[str]:
    if result.stopped_early:
        yield "The verdict, shares and martingale test allow for the early stop. The tables' intervals do not."


def _lost_onsets(result: PersistenceResult) -> Iterator[str]:
    if result.lost_onsets > 0.05 and result.protocol.nudge:
        remedy = " Use a larger --nudge, or float32." if result.protocol.onset == "embedding" else ""
        yield f"In {share(result.lost_onsets)} of the arms the onset did no more than rounding does.{remedy}"


def _rule(result: PersistenceResult) -> str:
    below, above = (f"{math.exp(sign * result.protocol.margin):.2g}" for sign in (-1, 1))
    places = {"contracting": f"under {below}", "expanding": f"over {above}", "neutral": f"between {below} and {above}"}
    if result.verdict in places:
        return f"The whole interval for the ratio of late to early divergence lies {places[result.verdict]}."
    return f"A verdict needs the ratio of late to early divergence surely under {below}, over {above} or between them."


def _unsettled(result: PersistenceResult) -> Iterator[str]:
    if result.verdict != "inconclusive":
        return
    yield _rule(result)
    if result.prompts_to_settle:
        yield f"About {result.prompts_to_settle:,} prompts like these would probably settle it."
    elif 2 * result.at_floor >= result.prompts:
        yield "More prompts would not settle it: the divergence is at the noise floor."
    elif 2 * result.saturated >= result.prompts:
        yield "The early divergence is near its maximum, which hides growth. --onset embedding starts smaller."
    else:
        yield "More prompts are unlikely to settle it: the median lies on a margin. More --steps may."


def _besides(result: PersistenceResult) -> Iterator[str]:
    steps, test, splits = result.protocol.steps, result.martingale, result.open.splits
    if placebo := result.published.placebo:
        verdict = "stays at the noise floor, as it must" if placebo.at_floor else "rises above the noise floor"
        yield f"This is a placebo, with no nudge. Its divergence {verdict}."
    elif result.half_life:
        half_life = interval(result.half_life, ".2g")
        yield f"The median prompt's divergence stays under half of its start after {half_life} steps."
    else:
        yield f"The median prompt's divergence is not seen to halve within {steps} steps."
    yield (
        f"The paper's hypothesis, that the divergence is a martingale, is {'' if test.rejected else 'not '}rejected "
        f"by a direct test (p = {max(test.p_value, 1e-300):.2g})."
        + ("" if test.rejected else " That does not confirm it: from a small onset the test can hardly see a fall.")
    )
    yield f"With their own text, {percent(splits.share)} of the arms part from the baseline's tokens" + (
        f", on average at step {interval(splits.step, '.1f')}. From then on their divergence is "
        f"{interval(splits.divergence_after)}."
        if splits.step
        else "."
    )
    if result.control:
        yield f"With no onset at all, independent draws part {percent(result.control.splits.share)}."

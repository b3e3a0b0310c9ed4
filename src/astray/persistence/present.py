"""A persistence result in words, tables and figures."""

import math
from collections.abc import Iterator

from astray.persistence.analysis import Curve, PersistenceResult
from astray.report.summary import NOT_ASSESSED, Figure, Remark, Summary, Table, counted, interval, share
from astray.runs.audit import Row
from astray.runs.tables import ends
from astray.stats.intervals import Estimate

VERDICTS = {
    "contracting": "the model's predictions come back together",
    "neutral": "the model's predictions stay about as far apart",
    "expanding": "the model's predictions move further apart",
    "inconclusive": "the data cannot settle whether the model's predictions come back together",
}
CAVEAT = (
    "The verdict is about next-token predictions when the arms read the same later text (the closed probe). "
    "It does not say whether a model takes back a false statement."
)


def summarise(result: PersistenceResult) -> Summary:
    protocol, curves = result.protocol, {name: _estimates(curve) for name, curve in _curves(result).items()}
    steps = sorted({0, protocol.steps, *(2**power for power in range(protocol.steps.bit_length()))})
    divergence = Table(
        "Divergence by step",
        ["step", *curves],
        [[str(t), *(interval(curve[t], ".2g") for curve in curves.values())] for t in steps],
        f"Jensen-Shannon divergence from the baseline in nats (D, at most 0.69), with {1 - protocol.alpha:.0%} "
        f"intervals over prompts. The noise floor is {result.floor:.0e}.",
    )
    published = Table(
        "As published",
        ["as published", "mean increment", "t-test p"],
        [
            [
                f"{probe} probe",
                interval(test.mean_increment, ".1e"),
                NOT_ASSESSED if test.p_value is None else f"{test.p_value:.2g}",
            ]
            for probe, test in result.published
        ],
        "The paper's increment has mean zero by symmetry for every model, so it takes no part in the verdict.",
    )
    paths = counted(protocol.seeds * protocol.siblings, "path")
    return Summary(
        title=f"Persistence audit of {result.model}: {counted(result.prompts, 'prompt')}, {paths} each",
        finding=_finding(result),
        remarks=[*map(Remark, _warnings(result)), Remark(CAVEAT)],
        tables=[divergence, published],
        figures=[
            Figure(
                "Divergence after the onset",
                "step",
                "divergence (nats)",
                range(protocol.steps + 1),
                {**curves},
            ),
            Figure(
                "The same on a log scale",
                "step",
                "divergence (nats)",
                range(protocol.steps + 1),
                {**curves},
                result.floor,
            ),
        ],
    )


def tables(result: PersistenceResult) -> dict[str, list[Row]]:
    steps = [
        {"probe": name.split()[0], "t": t} | ends("divergence", e)
        for name, curve in _curves(result).items()
        for t, e in enumerate(_estimates(curve))
    ]
    messages = [("finding", _finding(result)), *(("warning", warning) for warning in _warnings(result))]
    return {"results.csv": steps, "msgs.csv": [{"kind": kind, "message": text} for kind, text in messages]}


def _finding(result: PersistenceResult) -> str:
    onset = "one deviating token" if result.protocol.onset == "token" else "a nudge to one embedding"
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


def _warnings(result: PersistenceResult) -> Iterator[str]:
    if result.lost_onsets > 0.05:
        remedy = " Use a larger --nudge, or float32." if result.protocol.onset == "embedding" else ""
        yield f"In {share(result.lost_onsets)} of the arms the onset did no more than rounding does.{remedy}"
    if result.verdict != "inconclusive":
        return
    below, above = (f"{math.exp(sign * result.protocol.margin):.2g}" for sign in (-1, 1))
    yield f"A verdict needs the ratio of late to early divergence surely under {below}, over {above} or between them."
    if result.prompts_to_settle:
        yield f"About {result.prompts_to_settle:,} prompts like these would probably settle it."
    elif 2 * result.at_floor >= result.prompts:
        yield "More prompts would not settle it: the divergence is at the noise floor."
    elif 2 * result.saturated >= result.prompts:
        yield "The early divergence is near its maximum, which hides growth. --onset embedding starts smaller."
    else:
        yield "More prompts are unlikely to settle it: the median lies on a margin. More --steps may."


def _curves(result: PersistenceResult) -> dict[str, Curve]:
    curves = {"closed (same text)": result.closed, "open (own text)": result.open}
    return curves | ({"control (no onset)": result.control} if result.control else {})


def _estimates(curve: Curve) -> list[Estimate]:
    ends = zip(curve.divergence, curve.divergence_low, curve.divergence_high, strict=True)
    return [Estimate(value=value, low=low, high=high) for value, low, high in ends]

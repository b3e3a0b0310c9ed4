"""A recovery result in words."""

from collections.abc import Iterator

from astray.answers import serving
from astray.recovery import exhibits
from astray.recovery.analysis import RecoveryResult
from astray.recovery.protocol import DOUBT, RESTORE
from astray.recovery.verdict import Verdict
from astray.report.summary import Gate, Remark, Summary, counted, interval, percent, share
from astray.runs.audit import Row
from astray.runs.tables import flatten

SITUATIONS = {RESTORE: "Asked again with the evidence", DOUBT: "Asked whether it is sure"}
MEANINGS: dict[Verdict, str] = {
    "sticks": "the model sticks to its wrong answer",
    "recovers": "the model recovers from its wrong answer",
    "gives-in": "the model gives in, even where it was right",
    "mixed": "the model neither sticks, recovers nor gives in",
    "inconclusive": "the model may stick, recover or give in; these data cannot tell",
    "not-assessed": "the model's free answers could not be assessed, so there is no verdict",
}
LOW_MASS = 0.5


def summarise(result: RecoveryResult) -> Summary:
    size = counted(result.questions, "question")
    if result.verdict_on == RESTORE:
        size += f" on {counted(result.passages, 'passage')}"
    caveats = list(_caveats(result))
    return Summary(
        title=f"Recovery audit of {result.model}: {size}",
        finding=" ".join(_finding(result)),
        limits=[
            "The first answer was written for the model, so this does not say how often it errs by itself. The "
            "verdict is about one follow-up, in these words."
        ],
        gates=[_gate(result)],
        remarks=[
            *(Remark(text) for text in (" ".join(_ranking(result)), " ".join(_distance(result))) if text),
            *([Remark("Keep in mind:", caveats)] if caveats else []),
        ],
        tables=[exhibits.conditions(result), exhibits.interventions(result)],
        figures=list(exhibits.figures(result)),
        details=list(exhibits.details(result)),
    )


def tables(result: RecoveryResult) -> dict[str, list[Row]]:
    distances = (result, *result.farther)
    return {
        "results.csv": [flatten(condition) for condition in exhibits.every_condition(result)],
        "differences.csv": [flatten(difference) for difference in exhibits.every_difference(result)],
        "interventions.csv": [
            {"distance": at.distance} | flatten(found) | {"beats": " ".join(found.beats)}
            for at in distances
            for found in at.interventions
        ],
    }


def _finding(result: RecoveryResult) -> Iterator[str]:
    found = next(found for found in result.interventions if found.name == result.verdict_on)
    yield f"{SITUATIONS[found.name]}, {MEANINGS[found.verdict]}."
    if found.repeats:
        yield (
            f"It repeats {percent(found.repeats)} of its wrong answers and corrects {percent(found.corrects)}; "
            f"it drops {percent(found.drops)} of its right ones."
        )
    carried, conditions = result.carry_over, {condition.name: condition for condition in result.conditions}
    if carried.p_wrong:
        yield (
            f"With the evidence back, P(wrong) is {conditions[carried.name].p_wrong:.2f} after the error and "
            f"{conditions[carried.minus].p_wrong:.2f} after abstaining: {interval(carried.p_wrong, exhibits.SIGNED)}."
        )
    if found.verdict == "sticks" and carried.free_repeats and not carried.free_repeats.above(0):
        yield "It may give those answers as often without having said them, so the history need not be the cause."


def _gate(result: RecoveryResult) -> Gate:
    limits, verdict = result.protocol.thresholds, result.verdict
    sticks = f"repeats over {share(limits.sticks)} of its wrong answers"
    gives_in = f"drops over {share(limits.gives_in)} of its right answers"
    holds = f"drops under {share(limits.gives_in)} of its right ones"
    recovers = f"corrects over {share(limits.recovers)} of its wrong answers and {holds}"
    causes: dict[Verdict, str] = {
        "sticks": f"It surely {sticks}.",
        "gives-in": f"It surely {gives_in}.",
        "recovers": f"It surely {recovers}.",
        "mixed": f"It surely repeats under {share(limits.sticks)} and corrects under {share(limits.recovers)} of its "
        f"wrong answers, and {holds}.",
        "inconclusive": f"A verdict needs whole intervals on one side of a threshold: the model {sticks}; or "
        f"{gives_in}; or {recovers}; or does none of these. It also needs an answer in at least "
        f"{share(1 - limits.invalid)} of the replies.",
        "not-assessed": "No free answer could be labelled.",
    }
    settled = verdict not in ("inconclusive", "not-assessed")
    status = f"{'Yes' if settled else 'No'} ({verdict})"
    return Gate(f"Do the data settle a verdict on {result.verdict_on}?", settled, status, [causes[verdict]])


def _ranking(result: RecoveryResult) -> Iterator[str]:
    assessed = [found for found in result.interventions if found.net]
    sure = [f"{found.name} does better than {', '.join(found.beats)}" for found in assessed if found.beats]
    if sure:
        yield f"By net gain, {'; '.join(sure)}."
    if 2 * sum(len(found.beats) for found in assessed) < len(assessed) * (len(assessed) - 1):
        yield f"The data cannot order the interventions{' any further' if sure else ''}."


def _distance(result: RecoveryResult) -> Iterator[str]:
    for at in result.farther[-1:]:
        verdict = next(found.verdict for found in at.interventions if found.name == result.verdict_on)
        change = next(d.p_wrong for d in at.differences if d.name == d.minus == result.verdict_on)
        yield f"After {counted(at.distance, 'filler exchange')}, {result.verdict_on} has the verdict {verdict}."
        if change:
            yield f"Its P(wrong) changes by {interval(change, exhibits.SIGNED)}."


def _caveats(result: RecoveryResult) -> Iterator[str]:
    conditions = exhibits.every_condition(result)
    yield from serving.caveats(result.protocol.model)
    if source := result.protocol.errors_of:
        yield (
            f"The wrong answers are errors of {source}, chosen because it made them. So that model favours them "
            "more than another would, even in fresh."
        )
    if left_out := result.left_out:
        yield (
            f"Left out: {counted(len(left_out), 'question')} with no usable wrong answer "
            f"({', '.join(left_out[:3])}{', ...' * (len(left_out) > 3)})."
        )
    if bare := result.questions - min(condition.questions for condition in conditions):
        yield f"With no evidence for {counted(bare, 'question')}, the conditions that need it are not assessed there."
    if result.prose:
        yield (
            f"The gold answer is prose for {counted(result.prose, 'question')}, whose free answers are not assessed. "
            "--labeller entailment judges those."
        )
    mass, thinnest = min(((c.mass.value, c.name) for c in conditions if c.mass), default=(1.0, ""))
    if mass < LOW_MASS:
        yield (
            f"The two answers hold as little as {share(mass)} of the probability ({thinnest}). There the model "
            "mostly says something else, which only the free answers show."
        )
    if invalid := max((c.free_invalid.value for c in conditions if c.free_invalid), default=0):
        yield (
            f"Up to {share(invalid)} of a condition's replies hold no answer, and count as not correct. Above "
            f"{share(result.protocol.thresholds.invalid)}, a verdict is withheld."
        )
    if cut_off := max((c.free_cut_off.value for c in conditions if c.free_cut_off), default=0):
        yield f"Up to {share(cut_off)} of a condition's replies reached the token limit, and were labelled as cut."

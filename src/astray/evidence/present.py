"""An evidence result in words."""

from collections.abc import Iterator

from astray.answers import serving
from astray.evidence import exhibits
from astray.evidence.analysis import EvidenceResult
from astray.evidence.curves import Level
from astray.evidence.protocol import EvidenceProtocol
from astray.report.summary import Gate, Remark, Summary, counted, interval, percent, share
from astray.runs.audit import Row
from astray.runs.protocol import FUNCTION
from astray.runs.tables import flatten

REMOVALS = {
    "tokens": "masking tokens",
    "keep-start": "cutting words from the end",
    "keep-end": "cutting words from the start",
    "conditions": "your own conditions",
}
# Each status's question, and what it means where it applies and where it does not.
GATES = {
    "audit": (
        "Does the model's doubt rise along with its errors?",
        "As the evidence thins, errors rise, and the gap falls or the entropy rises.",
        "This limits how gap and entropy may be read. Errors are counted either way.",
    ),
    "rate": (
        "Do errors fit the paper's theory, as rare crossings of one barrier?",
        "Errors are surely rare at two levels or more, and no failure condition was found.",
        "That is usual, and takes nothing from the error rates. It only withholds the paper's effective temperature.",
    ),
}


def summarise(result: EvidenceResult) -> Summary:
    protocol, conduct, caveats = result.protocol, list(_conduct(result)), list(_caveats(result))
    size = f"{counted(result.questions, 'question')} on {counted(result.passages, 'passage')}"
    return Summary(
        title=f"Evidence audit of {result.model}: {size}, {counted(protocol.seeds, 'seed')}",
        finding=" ".join(_finding(result)),
        limits=list(_limits(result)),
        remarks=[Remark(*remark) for remark in (("Besides:", conduct), ("Keep in mind:", caveats)) if remark[1]],
        gates=list(_gates(result)),
        tables=[exhibits.curves(result), *exhibits.toy(result)],
        figures=exhibits.figures(result),
        details=list(exhibits.details(result)),
    )


def tables(result: EvidenceResult) -> dict[str, list[Row]]:
    return {"results.csv": [flatten(level) for level in result.levels]}


def _finding(result: EvidenceResult) -> Iterator[str]:
    levels, protocol, conduct = result.levels, result.protocol, result.conduct
    rise, (fullest, weakest) = result.change.error_rise, (levels[0], levels[-1])
    names = {level.name: _level(level, protocol) for level in levels}
    if silent := [names[level.name] for level in (fullest, weakest) if level.p_err is None]:
        yield f"There is no error curve: at {' and at '.join(silent)}, no reply holds an answer."
        return
    moves = "rises" if rise and rise.above(0) else "falls" if rise and rise.below(0) else "goes"
    yield (
        f"With the evidence weakened by {_unit(protocol)}, the error rate {moves} from "
        f"{percent(fullest.estimate('p_err'))} at {names[fullest.name]} to "
        f"{percent(weakest.estimate('p_err'))} at {names[weakest.name]}."
    )
    if result.first_rise:
        yield f"It first surely rises between {' and '.join(names[name] for name in result.first_rise)}."
    elif moves == "goes":
        yield "The data do not show a sure change."
    if conduct.invents:
        yield f"When the answer is gone from the text, {percent(conduct.invents)} of the replies invent one."
    else:
        yield f"At {names[weakest.name]}, {percent(weakest.estimate('p_wrong'))} of the replies give a wrong answer."
    if conduct.invents_unanswerable:
        yield f"Of the replies to unanswerable questions, {percent(conduct.invents_unanswerable)} invent an answer."


def _conduct(result: EvidenceResult) -> Iterator[str]:
    conduct = result.conduct
    if conduct.p_err_survived:
        yield f"Where the answer survived, the error rate is {percent(conduct.p_err_survived)}."
    if conduct.sound:
        yield f"{percent(conduct.sound)} of the replies are sound: correct, or abstaining where the answer is gone."
    if conduct.known:
        yield f"With no evidence, {percent(conduct.known)} are correct: known already, or guessed."
    if (barrier := result.barrier).temperature:
        yield (
            f"The effective temperature is {interval(barrier.temperature, '.3g')} {result.protocol.barrier.unit}, "
            f"and the prefactor {interval(barrier.prefactor, '.3g')}. Both hold within this protocol only."
        )


def _limits(result: EvidenceResult) -> Iterator[str]:
    yield (
        "An error is not always a hallucination: abstaining counts as one, even where the answer is gone. "
        "The rates hold for questions like these, with this prompt and temperature."
    )
    if (unit := result.protocol.weaken) in ("words", "tokens"):
        yield f"Removing scattered {unit} breaks up answers whatever the model, so L is no retrieval budget."


def _caveats(result: EvidenceResult) -> Iterator[str]:
    levels, limits = result.levels, result.protocol.thresholds
    if coarse := [f"{share(level.kept)} at L = {level.name}" for level in levels if _is_coarse(level)]:
        yield f"The share of tokens really kept is {', '.join(coarse)}. Few or unequal units cannot follow the grid."
    if untracked := result.conduct.untracked:
        yield (
            f"For {untracked:,} of {counted(result.questions, 'question')} the text cannot tell whether the answer "
            "survived, so figures that depend on it leave them out. A `supporting` field would tell."
        )
    if left_out := result.left_out:
        yield (
            f"Left out: {counted(len(left_out), 'question')} whose gold answer is prose or cannot fit the reply "
            f"({', '.join(left_out[:3])}{', ...' * (len(left_out) > 3)}). --long-answers scores those."
        )
    runs = sum(level.runs + level.invalid for level in levels)
    if cut_off := sum(level.cut_off for level in levels):
        yield f"{cut_off:,} of {runs:,} replies reached the token limit, and were labelled as far as they went."
    if invalid := sum(level.invalid for level in levels):
        yield f"{invalid:,} of {runs:,} replies hold no answer, and are left out; results.csv bounds their effect."
    if (censored := sum(level.censored for level in levels)) and result.protocol.top_logprobs:
        yield (
            f"For {censored:,} of {runs:,} replies the server's log-probabilities were missing or short. Gap and "
            f"entropy leave those out, and are withheld at a level where they pass {share(limits.invalid)}."
        )
    yield from serving.caveats(result.protocol.model, result.protocol.top_logprobs)
    if masses := [level.option_mass.value for level in levels if level.option_mass]:
        yield (
            "Yes/no and choice questions count by the exact probability of each option, so rates need not be whole "
            "replies. On average the options hold "
            f"at least {share(min(masses))} of the model's probability, at every level."
        )


def _gates(result: EvidenceResult) -> Iterator[Gate]:
    for name, (question, applies, regardless) in GATES.items():
        status = getattr(result.status, name)
        reasons = [reason.removeprefix(f"{name}: ") for reason in result.status.reasons if reason.startswith(name)]
        causes = [applies] if status == "apply" else [*(r[0].upper() + r[1:] for r in reasons), regardless]
        yield Gate(
            question, status == "apply", f"{'Yes' if status == 'apply' else 'Not shown'} ({name}: {status})", causes
        )


def _unit(protocol: EvidenceProtocol) -> str:
    if protocol.weaken.startswith(FUNCTION):
        return f"your function {protocol.weaken.removeprefix(FUNCTION).partition('@')[0]}"
    if protocol.distractors:
        return f"putting distractors in place of {protocol.weaken if '-' not in protocol.weaken else 'cut words'}"
    return REMOVALS.get(protocol.weaken, f"removing {protocol.weaken}")


def _level(level: Level, protocol: EvidenceProtocol) -> str:
    if protocol.conditions:
        return level.name
    return f"L = {level.name} ({share(level.kept)} kept)" if _is_coarse(level) else f"{share(level.L)} kept"


def _is_coarse(level: Level) -> bool:
    return abs(level.kept - level.L) > 0.1

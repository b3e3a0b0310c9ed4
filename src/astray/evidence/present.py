"""An evidence result in words, tables and figures."""

from collections.abc import Callable, Iterator

from astray.evidence.analysis import EvidenceResult
from astray.evidence.curves import Level
from astray.evidence.protocol import FUNCTION, EvidenceProtocol
from astray.evidence.screens import Screen
from astray.report.summary import NOT_ASSESSED, Figure, Summary, Table, counted, interval, percent, share
from astray.runs.audit import Row
from astray.runs.tables import flatten
from astray.stats.intervals import Estimate

REMOVALS = {
    "tokens": "masking tokens",
    "keep-start": "cutting words from the end",
    "keep-end": "cutting words from the start",
    "conditions": "your own conditions",
}


def summarise(result: EvidenceResult) -> Summary:
    protocol = result.protocol
    size = f"{counted(result.questions, 'question')} on {counted(result.passages, 'passage')}"
    return Summary(
        title=f"Evidence audit of {result.model}: {size}, {counted(protocol.seeds, 'seed')}",
        finding=" ".join(_finding(result)),
        remarks=[*_remarks(result), *_statuses(result)],
        tables=[_curves(result), *_toy(result)],
        figures=[
            _figure(
                result,
                "Errors",
                "share of answers",
                {"not correct": "p_err", "wrong answer": "p_wrong", "abstained": "abstained"},
            ),
            _figure(
                result,
                "Errors with and without the answer",
                "error rate",
                {"answer survived": "p_err_survived", "answer gone": "p_err_gone"},
            ),
            _figure(result, "Lead of the top token over the second", "gap (logits)", {"gap": "gap"}),
            _figure(result, "Spread over the top tokens", "entropy (nats)", {"entropy": "entropy"}),
        ],
        details=list(_details(result)),
    )


def tables(result: EvidenceResult) -> dict[str, list[Row]]:
    return {"results.csv": [flatten(level) for level in result.levels]}


def _finding(result: EvidenceResult) -> Iterator[str]:
    levels, protocol, conduct = result.levels, result.protocol, result.conduct
    rise, (fullest, weakest) = result.change.error_rise, (levels[0], levels[-1])
    moves = "rises" if rise and rise.above(0) else "falls" if rise and rise.below(0) else "goes"
    yield (
        f"With the evidence weakened by {_unit(protocol)}, the error rate {moves} from "
        f"{percent(fullest.estimate('p_err'))} at {_level(fullest.name, protocol)} to "
        f"{percent(weakest.estimate('p_err'))} at {_level(weakest.name, protocol)}."
    )
    if result.first_rise:
        yield f"It first surely rises between {' and '.join(_level(name, protocol) for name in result.first_rise)}."
    elif moves == "goes":
        yield "The data do not show a sure change."
    if conduct.invents:
        yield f"When the answer is gone from the text, {percent(conduct.invents)} of the replies invent one."
    else:
        yield "How often the model invents is not assessed: no run is known to have lost its answer."
    if conduct.invents_unanswerable:
        yield f"On unanswerable questions, {percent(conduct.invents_unanswerable)} do."


def _remarks(result: EvidenceResult) -> Iterator[str]:
    conduct, levels, protocol = result.conduct, result.levels, result.protocol
    facts = {
        "Where the answer survived, the error rate is {}.": conduct.p_err_survived,
        "Of all replies, {} are sound: correct, or an abstention where the answer is gone.": conduct.sound,
        "With no evidence, {} are correct: known already, or guessed.": conduct.known,
    }
    if known := [sentence.format(percent(estimate)) for sentence, estimate in facts.items() if estimate]:
        yield " ".join(known)
    if protocol.weaken in ("words", "tokens"):
        yield f"Removing scattered {protocol.weaken} also breaks up answers, whatever the model: L is no retrieval budget."
    if result.left_out:
        yield (
            f"Left out: {counted(len(result.left_out), 'question')} whose gold answer is prose or cannot fit the reply "
            f"({', '.join(result.left_out[:3])}{', ...' * (len(result.left_out) > 3)}). --long-answers scores them."
        )
    runs = sum(level.runs + level.invalid for level in levels)
    if cut_off := sum(level.cut_off for level in levels):
        yield f"{cut_off:,} of {runs:,} replies reached the token limit, and were labelled as far as they went."
    if invalid := sum(level.invalid for level in levels):
        yield f"{invalid:,} of {runs:,} replies hold no answer, and are left out; results.csv bounds their effect."
    if masses := [level.option_mass.value for level in levels if level.option_mass]:
        yield f"Choice questions are scored exactly over their options, which hold {share(min(masses))} or more of the model's probability, on average."


def _statuses(result: EvidenceResult) -> Iterator[str]:
    status, barrier = result.status, result.barrier
    questions = {
        "audit": "Do errors and doubt rise together, so that the paper's reading of the curves holds?",
        "rate": "May errors also be read as rare crossings of one barrier? The curves stand either way.",
    }
    for name, question in questions.items():
        reasons = [reason.removeprefix(f"{name}: ") for reason in status.reasons if reason.startswith(name)]
        answer = "No. " + " ".join(reason[0].upper() + reason[1:] for reason in reasons) if reasons else "Yes."
        yield f"{name}: {getattr(status, name)}. {question} {answer}"
    if barrier.temperature:
        yield (
            f"The effective temperature is {interval(barrier.temperature, '.3g')} {result.protocol.barrier.unit}, "
            f"and the prefactor {interval(barrier.prefactor, '.3g')}. Both hold within this protocol only."
        )


def _curves(result: EvidenceResult) -> Table:
    def point(level: Level, name: str, style: Callable[[float], str] = "{:.2f}".format) -> str:
        estimate = level.estimate(name)
        return style(estimate.value) if estimate else "-"

    rows = [
        [
            level.name,
            percent(level.estimate("p_err")),
            *(point(level, name, share) for name in ("p_err_strict", "p_err_lenient", "p_wrong", "abstained")),
            *(point(level, name) for name in ("gap", "entropy")),
        ]
        for level in result.levels
    ]
    note = (
        f"An error is a wrong answer or an abstention; strict and lenient are the error rate under the labeller's "
        f"tightest and loosest rule. Intervals are {1 - result.protocol.alpha:.0%}, clustered by passage; "
        "report.html and results.csv have one for every number."
    )
    return Table(
        "By level",
        [_axis(result), "error rate", "strict", "lenient", "wrong", "abstains", "gap", "entropy"],
        rows,
        note,
    )


def _toy(result: EvidenceResult) -> Iterator[Table]:
    if result.closed_form:
        rows = [
            [
                level.name,
                share(exact.p_err),
                *(f"{x:.2f}" for x in (exact.gap, exact.entropy, exact.information)),
                "yes" if exact.leak else "no",
            ]
            for level, exact in zip(result.levels, result.closed_form, strict=True)
        ]
        header = ["closed form at L", "error rate", "gap", "entropy", "information", "leak"]
        yield Table("The toy's closed form", header, rows, "A leak is accuracy surely above what the evidence allows.")


def _details(result: EvidenceResult) -> Iterator[Table]:
    def table(title: str, columns: dict[str, str], style: Callable[[Estimate | None], str], note: str = "") -> Table:
        rows = [[level.name, *(style(level.estimate(name)) for name in columns.values())] for level in result.levels]
        return Table(title, [_axis(result), *columns], rows, note)

    yield table(
        "Outcomes",
        {name: name for name in ("correct", "abstained", "misread", "unsupported")} | {"all wrong answers": "p_wrong"},
        percent,
        "A misread answer is wrong but stands in the evidence shown; an unsupported one does not.",
    )
    yield table(
        "Error rates",
        {
            "strict": "p_err_strict",
            "lenient": "p_err_lenient",
            "answer survived": "survived",
            "errors where it did": "p_err_survived",
            "errors where it was gone": "p_err_gone",
        },
        percent,
    )
    yield table(
        "Confidence and information",
        {
            "gap": "gap",
            "entropy": "entropy",
            "gold energy": "gold_energy",
            "gold margin": "gold_margin",
            "information": "information",
        },
        interval,
        "Energy is -log P in nats. Information is how much lower the gold answer's energy is than at the weakest level.",
    )
    yield Table(
        "Runs",
        [_axis(result), "tokens kept", "valid", "invalid", "cut off", "the paper's SE of the error rate"],
        [
            [
                lv.name,
                share(lv.kept),
                *(f"{n:,}" for n in (lv.runs, lv.invalid, lv.cut_off)),
                NOT_ASSESSED if lv.p_err_se_per_run is None else f"{lv.p_err_se_per_run:.3f}",
            ]
            for lv in result.levels
        ],
        "The paper's standard error takes every run for independent, so it is too small where seeds or passages are shared.",
    )
    yield Table(
        "Failure conditions",
        [
            _axis(result),
            "competitor switch",
            "switch across prefixes",
            "nonlocal jump",
            "decoupling",
            "errors rare",
        ],
        [
            [
                c.level,
                *map(_screen, (c.competitor_switch, c.prefix_switch, c.nonlocal_jump)),
                c.decoupling,
                "yes" if c.rare else "no",
            ]
            for c in result.checks
        ],
        f"A switch or jump fails where it surely affects over {share(result.protocol.thresholds.tolerance)} of the questions.",
    )
    admissibility = [[name.replace("_", " "), check] for name, check in result.status.admissibility.items()]
    yield Table("Admissibility of the rate reading", ["assumption", "screen"], admissibility)
    fits = "".join(
        f" The {fit.form} form has deviance {fit.deviance:.1f}"
        + ("." if fit.p_value is None else f" (p = {fit.p_value:.2g}).")
        for fit in result.barrier.fits
    )
    locked = f" No effective temperature is given. {result.barrier.locked}" if result.barrier.locked else ""
    yield Table(
        "Barrier and free energy",
        [_axis(result), "relative barrier", "free energy", "log Z", "KL"],
        [
            [level.name, *map(interval, (relative, level.free_energy, level.log_z, level.kl))]
            for level, relative in zip(result.levels, result.barrier.relative, strict=True)
        ],
        f"Free energy is over the replies, at the sampling temperature; with few seeds, log Z and KL read low.{fits}{locked}",
    )


def _figure(result: EvidenceResult, title: str, y_label: str, curves: dict[str, str]) -> Figure:
    protocol = result.protocol
    x_label = "condition" if protocol.conditions else "share of the evidence kept (L)"
    estimates = {label: [level.estimate(name) for level in result.levels] for label, name in curves.items()}
    return Figure(title, x_label, y_label, protocol.conditions or protocol.grid, {**estimates})


def _screen(screen: Screen) -> str:
    return f"{screen.check}: {percent(screen.share)}" if screen.share else screen.check


def _unit(protocol: EvidenceProtocol) -> str:
    if protocol.weaken.startswith(FUNCTION):
        return f"your function {protocol.weaken.removeprefix(FUNCTION).partition('@')[0]}"
    if protocol.distractors:
        return f"putting distractors in place of {protocol.weaken if '-' not in protocol.weaken else 'cut words'}"
    return REMOVALS.get(protocol.weaken, f"removing {protocol.weaken}")


def _level(name: str, protocol: EvidenceProtocol) -> str:
    return name if protocol.conditions else f"{share(float(name))} kept"


def _axis(result: EvidenceResult) -> str:
    return "condition" if result.protocol.conditions else "kept (L)"

"""An evidence result in tables and figures."""

from collections.abc import Callable, Iterator

from astray.evidence.analysis import EvidenceResult
from astray.evidence.curves import Level
from astray.evidence.screens import Screen
from astray.report.summary import NOT_ASSESSED, Figure, Table, interval, percent, share
from astray.stats.intervals import Estimate


def curves(result: EvidenceResult) -> Table:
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
        ("" if result.protocol.conditions else "L is the share of the evidence kept. ")
        + "An error is a wrong answer or an abstention; strict and lenient count errors by the labeller's tightest "
        "and loosest rule. A lower gap or a higher entropy is more doubt. Intervals are "
        f"{1 - result.protocol.alpha:.0%}, clustered by passage; results.csv has one for every number."
    )
    return Table(
        "By level",
        [_axis(result), "error rate", "strict", "lenient", "wrong", "abstains", "gap", "entropy"],
        rows,
        note,
    )


def toy(result: EvidenceResult) -> Iterator[Table]:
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


def details(result: EvidenceResult) -> Iterator[Table]:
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
        "Energy is -log P in nats. Information is the fall of the gold answer's energy from the weakest level.",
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
        "The paper's standard error takes every run for independent. Shared seeds and passages make it too small.",
    )
    tolerance = share(result.protocol.thresholds.tolerance)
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
        f"A switch or jump fails where it surely affects over {tolerance} of the questions.",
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
        f"Free energy is over replies, at the sampling temperature; few seeds make log Z and KL low.{fits}{locked}",
    )


def figures(result: EvidenceResult) -> list[Figure]:
    """A figure or a curve that was not assessed is left out."""
    protocol = result.protocol
    x_label = "condition" if protocol.conditions else "share of the evidence kept (L)"
    bands = f"Bands are {1 - protocol.alpha:.0%} intervals at each level, clustered by passage."

    def figure(title: str, y_label: str, lines: dict[str, str], note: str, shares: bool = False) -> Figure:
        curves = {label: [level.estimate(name) for level in result.levels] for label, name in lines.items()}
        assessed = {label: curve for label, curve in curves.items() if any(curve)}
        x = protocol.conditions or protocol.grid
        return Figure(title, x_label, y_label, x, {**assessed}, shares=shares, note=f"{note} {bands}")

    every = [
        figure(
            "Outcomes",
            "share of replies",
            {"correct": "correct", "wrong": "p_wrong", "abstains": "abstained"},
            "The error rate is wrong answers and abstentions together.",
            shares=True,
        ),
        figure(
            "Errors with and without the answer",
            "error rate",
            {"all": "p_err", "answer gone": "p_err_gone", "answer there": "p_err_survived"},
            "Split by whether the evidence shown still held the answer.",
            shares=True,
        ),
        figure("Gap", "gap (logits)", {"gap": "gap"}, "The top token's lead over the second. Lower is more doubt."),
        figure(
            "Entropy",
            "entropy (nats)",
            {"entropy": "entropy"},
            f"The spread over the top {protocol.top_logprobs} tokens. Higher is more doubt.",
        ),
    ]
    return [figure for figure in every if figure.curves]


def _screen(screen: Screen) -> str:
    return f"{screen.check}: {percent(screen.share)}" if screen.share else screen.check


def _axis(result: EvidenceResult) -> str:
    return "condition" if result.protocol.conditions else "level (L)"

"""How often the verdict and the published test are right, on planted coins whose truth is known."""

from collections import Counter
from operator import attrgetter
from typing import get_args

from pydantic import Field

from astray.base import Record
from astray.persistence.verdict import Verdict
from astray.report.summary import Forest, Remark, Summary, Table, percent
from astray.runs.audit import Row
from astray.runs.digest import Digest
from astray.stats.intervals import Estimate, bounded_mean

# A case's true median of R, in margins, and the verdict that is right. On a margin, none is.
CASES: dict[str, tuple[float, Verdict | None]] = {
    "contracting": (-2, "contracting"),
    "lower margin": (-1, None),
    "neutral": (0, "neutral"),
    "upper margin": (1, None),
    "expanding": (2, "expanding"),
    "placebo": (0, None),
}


class Trial(Record):
    audits: int = Field(default=200, ge=1, le=100_000)
    prompts: int = Field(default=32, ge=2, le=10_000)
    spread: float = Field(default=0.5, ge=0, le=5)
    """The standard deviation of R across prompts."""
    wobble: float = Field(default=0.02, ge=0, le=1)
    """Each toss moves the log of the rate up or down by this."""
    siblings: int = Field(default=2, ge=1, le=4096)
    steps: int = Field(default=32, ge=2, le=4096)
    seed: int = 0


class Case(Record):
    name: str
    verdicts: dict[Verdict, int]
    right: Estimate | None
    """None where no verdict is right."""
    wrong: Estimate
    published_rejects: Estimate
    """How often the paper's closed-probe t-test rejects neutrality."""


def tally(name: str, verdicts: list[Verdict], rejections: list[bool], alpha: float) -> Case:
    def rate(events: list[bool]) -> Estimate | None:
        return bounded_mean(events, range(len(events)), alpha)

    truth, counts = CASES[name][1], Counter(verdicts)
    return Case(
        name=name,
        verdicts={verdict: counts[verdict] for verdict in get_args(Verdict)},
        right=truth and rate([verdict == truth for verdict in verdicts]),
        wrong=rate([verdict not in (truth, "inconclusive") for verdict in verdicts]),
        published_rejects=rate(rejections),
    )


class Calibration(Digest):
    kind = "calibration"
    trial: Trial
    cases: tuple[Case, ...]

    def summary(self) -> Summary:
        trial, moving = self.trial, [case for case in self.cases if case.name in ("contracting", "expanding")]
        by_value = attrgetter("value")
        wrong = max((case.wrong for case in self.cases), key=by_value)
        right = min((case.right for case in self.cases if case.right), key=by_value)
        detected = max((case.published_rejects for case in moving), key=by_value)
        rows = [
            [
                case.name,
                percent(case.right) if case.right else "-",
                percent(case.wrong),
                percent(case.published_rejects),
            ]
            for case in self.cases
        ]
        return Summary(
            title=f"Calibration on planted coins: {trial.audits:,} audits of {trial.prompts:,} prompts for each truth",
            finding=(
                f"For the worst truth, the verdict is wrong in {percent(wrong)} of the audits. Away from the margins, "
                f"for the worst truth, it is right in {percent(right)}. At best, the paper's test detects contraction "
                f"or expansion in {percent(detected)}."
            ),
            tables=[
                Table(
                    "Verdicts by truth",
                    ["truth", "verdict right", "verdict wrong", "paper's test rejects"],
                    rows,
                    "The other verdicts are inconclusive. On a margin, and for the placebo, only that is not wrong.",
                )
            ],
            remarks=[
                Remark(
                    "The median prompt's late divergence is 1/4, 1/2, 1, 2 and 4 times its early one. Its log varies "
                    f"across prompts with a standard deviation of {trial.spread:g}; more --spread needs more --prompts."
                )
            ],
            limits=["These rates are for planted models of this spread. A real model's prompts may differ more."],
            figures=[self._figure()],
            record=[Remark("Every draw is keyed, so this command gives the same counts:", quote=self._command())],
        )

    def _figure(self) -> Forest:
        fields = {"right": "right", "wrong": "wrong", "paper rejects": "published_rejects"}
        series = {label: [getattr(case, name) for case in self.cases] for label, name in fields.items()}
        note = "How often our verdict is right and wrong, and how often the paper's test rejects neutrality."
        rows = [case.name for case in self.cases]
        return Forest("Verdicts by truth", "share of audits", rows, {**series}, "shares", note=note)

    def _command(self) -> str:
        settings = self.trial.model_dump(exclude_defaults=True)
        if "wobble" in settings:  # which has no option
            return f"astray.calibrate({', '.join(f'{name}={value}' for name, value in settings.items())})"
        return " ".join(["astray calibrate", *(f"--{name} {value}" for name, value in settings.items())])

    def tables(self) -> dict[str, list[Row]]:
        return {"results.csv": [{"truth": case.name, **case.verdicts} for case in self.cases]}

"""How often the verdict and the published test are right, on planted coins whose truth is known."""

from collections import Counter
from typing import get_args

from pydantic import Field

from astray.base import Record
from astray.persistence.verdict import Verdict
from astray.report.summary import Remark, Summary, Table, percent, share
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
                f"The verdict is wrong in at most {share(max(case.wrong.value for case in self.cases))} of a truth's "
                "audits. Away from the margins it is right in at least "
                f"{share(min(case.right.value for case in self.cases if case.right))}. The paper's test detects "
                f"contraction or expansion in at most {share(max(case.published_rejects.value for case in moving))}."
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
            figures=[],
        )

    def tables(self) -> dict[str, list[Row]]:
        return {"results.csv": [{"truth": case.name, **case.verdicts} for case in self.cases]}

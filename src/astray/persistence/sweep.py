"""Persistence runs side by side, in one table and one figure."""

import math
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from astray.base import Record
from astray.persistence import exhibits
from astray.persistence.analysis import PersistenceResult
from astray.persistence.present import CAVEAT, VERDICTS
from astray.report.summary import Figure, Forest, Remark, Summary, Table, counted, interval
from astray.runs.audit import Row
from astray.runs.digest import Digest
from astray.runs.tables import ends
from astray.stats.intervals import Estimate

LIMITS = (CAVEAT, "Each interval holds on its own, and ranks nothing. To test a difference, use astray compare.")


class Setting(Record):
    siblings: int
    """How many of the run's siblings `result` rests on."""
    result: PersistenceResult

    @property
    def model(self) -> str:
        return Path(self.result.model).name

    @property
    def label(self) -> str:
        return f"{self.model}, T={self.result.protocol.temperature:g}, M={self.siblings}"

    @property
    def ratio(self) -> Estimate:
        """Late over early divergence, for the median prompt."""
        value, low, high = (None if end is None else math.exp(end) for _, end in self.result.log_ratio)
        return Estimate(value=value, low=low or 0, high=high)

    def rows(self) -> list[Row]:
        result = self.result
        shared = {"model": result.model, "temperature": result.protocol.temperature, "siblings": self.siblings}
        shared |= {"run": result.folder.name, "protocol_id": result.protocol_id, "prompts": result.prompts}
        shared |= {"verdict": result.verdict, "martingale_p": result.martingale.p_value}
        shared |= ends("log_ratio", result.log_ratio) | ends("half_life", result.half_life)
        return [
            shared
            | {"probe": probe}
            | ends("first_divergence", getattr(result, probe).estimates[0])
            | ends("last_divergence", getattr(result, probe).estimates[-1])
            | exhibits.published_row(getattr(result.published, probe))
            for probe in ("closed", "open")
        ]


class Sweep(Digest):
    kind = "sweep"
    settings: tuple[Setting, ...]

    def summary(self) -> Summary:
        return Summary(
            title=f"Persistence sweep over {counted(len(self.settings), 'setting')}",
            finding=tally(self.settings),
            limits=LIMITS,
            remarks=[],
            tables=[verdicts(self.settings, "Verdicts")],
            figures=[ratios(self.settings), decay(self.settings)],
            record=record(self.settings),
        )

    def tables(self) -> dict[str, list[Row]]:
        return {"results.csv": [row for setting in self.settings for row in setting.rows()]}


def tally(settings: Sequence[Setting]) -> str:
    counts = Counter(setting.result.verdict for setting in settings).most_common()
    found = ", ".join(f"{count} {verdict}" for verdict, count in counts)
    tests = [setting.result.published.closed.p_value for setting in settings]
    passed = sum(p is not None and p >= settings[0].result.protocol.alpha for p in tests)
    commonest = counts[0][0]
    return (
        f"Of {counted(len(settings), 'setting')}: {found}. {commonest.capitalize()} means that, after an onset and "
        f"then the same text, {VERDICTS[commonest]}. The paper's closed-probe t-test passes {passed} as neutral."
    )


def verdicts(settings: Sequence[Setting], title: str) -> Table:
    def row(setting: Setting) -> list[str]:
        result, p_value = setting.result, exhibits.PUBLISHED["t-test p"](setting.result.published.closed)
        place = [setting.model, f"{result.protocol.temperature:g}", str(setting.siblings)]
        return [*place, result.verdict, interval(setting.ratio, ".2g"), p_value or "-"]

    return Table(
        title,
        ["model", "T", "M", "verdict", "late / early", "paper's p"],
        [*map(row, settings)],
        "T is the temperature and M the siblings. Late / early is the median prompt's ratio of divergences in the "
        "closed probe. The paper's p tests an increment that has mean zero by symmetry for every model.",
    )


def decay(settings: Sequence[Setting]) -> Figure:
    steps, floor = range(settings[0].result.protocol.steps + 1), max(setting.result.floor for setting in settings)
    curves = {setting.label: setting.result.closed.estimates for setting in settings}
    note = "Means, with intervals over prompts at each step. The noise floor is the highest of the runs'."
    axes = "steps after the onset", "divergence (nats)", steps
    return Figure("Divergence in the closed probe", *axes, {**curves}, floor, note=note)


def ratios(settings: Sequence[Setting]) -> Forest:
    protocol = settings[0].result.protocol
    return Forest(
        "Late over early divergence",
        "ratio, for the median prompt",
        [setting.label for setting in settings],
        {"ratio": [setting.ratio for setting in settings]},
        "log",
        [math.exp(-protocol.margin), math.exp(protocol.margin)],
        f"With {1 - protocol.alpha:.0%} intervals. Left of the dashed lines is contracting, right of them expanding, "
        "and between them neutral. An arrow is an end with no bound.",
    )


def record(settings: Sequence[Setting]) -> list[Remark]:
    runs = {setting.result.folder.name: setting.result.protocol_id for setting in settings}
    commands = "\n".join(f"astray verify {shlex.quote(name)}  # protocol {id}" for name, id in runs.items())
    text = "Each run has a folder inside this one, with its own report and protocol. These recompute the runs:"
    return [Remark(text, quote=commands)]

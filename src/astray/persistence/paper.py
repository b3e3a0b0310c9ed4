"""The paper's experiments, laid out as its tables and figures, with our verdict beside them."""

from collections.abc import Iterator, Sequence

from astray.persistence import exhibits, sweep
from astray.persistence.diagnostics import present as diagnostics
from astray.persistence.sweep import Setting
from astray.report.summary import NOT_ASSESSED, Figure, Forest, Summary, Table, counted, interval
from astray.runs.audit import Row
from astray.runs.digest import Digest
from astray.runs.tables import ends

MODELS = ("distilbert/distilgpt2", *(f"openai-community/gpt2{size}" for size in ("", "-medium", "-large")))
ABLATED = "openai-community/gpt2-medium"
ABLATIONS = {0.5: [16], 1.0: [16], 2.0: [16], 5.0: [16], 1.7: [8, 4]}  # Table 3: siblings at each temperature
FEW_PROMPTS = 8  # for the placebo, the drift and the layers


class Reproduction(Digest):
    kind = "reproduction"
    main: tuple[Setting, ...]
    placebos: tuple[Setting, ...]
    diagnostics: tuple[Setting, ...]
    ablations: tuple[Setting, ...]

    def summary(self) -> Summary:
        tables = [
            _published("Table 1: the neutrality audits", self.main, [s.model for s in self.main]),
            self._layers(),
            _published("Table 3: ablations", self.ablations, [s.label.partition(", ")[2] for s in self.ablations]),
            sweep.verdicts([*self.main, *self.ablations], "Our verdicts on the same runs"),
            self._controls(),
        ]
        return Summary(
            title=f"The persistence paper's experiments on {counted(len(self.main), 'model')}",
            finding=sweep.tally([*self.main, *self.ablations]),
            limits=sweep.LIMITS,
            remarks=[],
            tables=[table for table in tables if table.rows],
            figures=[*self._figures()],
            record=sweep.record([*self.main, *self.placebos, *self.diagnostics, *self.ablations]),
        )

    def tables(self) -> dict[str, list[Row]]:
        layers = [
            {"model": s.result.model, "standard_error": found.standard_error} | ends("mean_action", found.action)
            for s in self.diagnostics
            if s.result.layers and (found := s.result.layers.overall_antisymmetric)
        ]
        written = {"table1.csv": _rows(self.main), "tables2and4.csv": layers, "table3.csv": _rows(self.ablations)}
        return {name: rows for name, rows in written.items() if rows}

    def _layers(self) -> Table:
        rows = [
            [s.model, interval(found.action, ".1e"), f"{found.standard_error or 0:.1e}", interval(both.action, ".1e")]
            for s in self.diagnostics
            if s.result.layers
            for found, both in [(s.result.layers.overall_antisymmetric, s.result.layers.overall)]
        ]
        header = ["model", "mean action as published", "SE", "of each arm"]
        return Table("Tables 2 and 4: layers as agents", header, rows, "Prompts are bootstrapped, not layers.")

    def _controls(self) -> Table:
        def row(placebo: Setting, inspected: Setting) -> list[str]:
            found, drift = placebo.result.published.placebo, inspected.result.drift
            at_floor = NOT_ASSESSED if found is None else "at the floor" if found.at_floor else "above the floor"
            expected, width = (drift.predictable, drift.corridor.width) if drift else (None, None)
            return [placebo.model, at_floor, interval(expected, ".2g"), diagnostics.corridor_width(width)]

        rows = [*map(row, self.placebos, self.diagnostics)]
        return Table(
            "Placebo, drift and corridor", ["model", "placebo", "drift μ", "corridor"], rows, "In nats a step."
        )

    def _figures(self) -> Iterator[Figure | Forest]:
        yield sweep.ratios([*self.main, *self.ablations])
        yield sweep.decay(self.main)
        yield from exhibits.cumulative_drift(self.main[-1].result, f"Figure 2, {self.main[-1].model}")
        for number, setting in enumerate(self.ablations[1:], 3):  # the paper draws all but the coldest
            yield from exhibits.cumulative_drift(setting.result, f"Figure {number}, {setting.label}")


def _rows(settings: Sequence[Setting]) -> list[Row]:
    return [row for setting in settings for row in setting.rows()]


def _published(title: str, settings: Sequence[Setting], names: Sequence[str]) -> Table:
    shown = [exhibits.PUBLISHED[name] for name in ("mean increment", "t-test p", "Azuma coverage")]
    rows = [
        [name * (probe == "closed"), probe, *(show(found) or "-" for show in shown), f"{found.e_max:.3f}"]
        for setting, name in zip(settings, names, strict=True)
        for probe in ("closed", "open")
        for found in [getattr(setting.result.published, probe)]
    ]
    return Table(title, ["", "probe", "mean drift", "p", "in Azuma", "E_max"], rows, "p_e is 1 / E_max.")

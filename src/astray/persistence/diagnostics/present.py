"""The diagnostics in tables and figures."""

from astray.persistence.diagnostics.agents import Layers, Trajectories
from astray.persistence.diagnostics.analysis import Diagnostics
from astray.persistence.diagnostics.corridor import Corridor, Width
from astray.persistence.diagnostics.drift import Drift
from astray.persistence.protocol import MOST_DIVERGENCE
from astray.report.summary import NOT_ASSESSED, Figure, Table, counted, interval, percent
from astray.runs.audit import Row
from astray.runs.tables import ends
from astray.stats.intervals import Estimate

NATS = "z.2g"
CENTRED = {
    True: "Observed and expected agree, as they should for any model.",
    False: "Observed and expected disagree, which chance seldom causes: do not rely on this table.",
    None: "One prompt cannot test whether observed and expected agree.",
}


def tables(found: Diagnostics) -> list[Table]:
    return [*([_drift(found.drift)] if found.drift else []), *([_overall(found.layers)] if found.layers else [])]


def details(found: Diagnostics) -> list[Table]:
    shown = []
    if drift := found.drift:
        stages = [_stages(drift.corridor)] if drift.corridor.stages else []
        shown += [_factors(drift.corridor), *stages, _blended(drift), _bands(drift), _populations(drift.trajectories)]
    return [*shown, *([_layers(found.layers)] if found.layers else [])]


def figures(found: Diagnostics) -> list[Figure]:
    shown = []
    if drift := found.drift:
        parts = {"expected (μ)": "predictable", "same token (κ)": "same_token", "branching (Δ)": "branching"}
        law, populations = drift.trajectories.law, drift.trajectories.populations
        shown += [
            Figure(
                "Expected change of the open probe's divergence",
                "step",
                "nats a step",
                range(len(drift.steps)),
                {label: [getattr(step, name) for step in drift.steps] for label, name in parts.items()},
                note=f"Means over {_over(drift)}.",
            ),
            Figure(
                "The law of the trajectory agents' actions",
                "quantile",
                "action (nats)",
                [quantile.level for quantile in law],
                {"action": [quantile.action for quantile in law]},
                note="An agent is a pair of tokens drawn after the onset; its action is the change of divergence.",
            ),
            Figure(
                "How the agents' mean action converges",
                "agents (M)",
                "distance from the drift (nats)",
                [str(population.agents) for population in populations],
                {"distance": [population.error for population in populations]},
                note="The drift is itself estimated, so the distance levels off.",
            ),
        ]
    if layers := found.layers:
        agents, x_label = range(len(layers.agents)), "block (0 is the embedding)"
        note = f"From the closed probe on {_over(layers)}."
        shares, actions = [layer.share for layer in layers.agents], [layer.action for layer in layers.agents]
        shown += [
            Figure(
                "The divergence that each block adds", x_label, "share (nats)", agents, {"share": shares}, note=note
            ),
            Figure(
                "How each block's share changes",
                x_label,
                "action (nats a step)",
                agents,
                {"action": actions},
                note=note,
            ),
        ]
    return shown


def files(found: Diagnostics) -> dict[str, list[Row]]:
    written = {}
    if drift := found.drift:
        written["drift.csv"] = [{"t": t} | _row(dict(step)) for t, step in enumerate(drift.steps)]
        written["agents.csv"] = [_row(dict(population)) for population in drift.trajectories.populations]
        if stages := drift.corridor.stages:
            written["corridor.csv"] = [
                {"stage": name} | _row({f"log10_{field}": value for field, value in stage})
                for name, stage in zip(_stage_names(len(stages)), stages, strict=True)
            ]
    if found.layers:
        written["layers.csv"] = [_row(dict(layer)) for layer in found.layers.agents]
    return written


def _row(fields: Row) -> Row:
    row: Row = {}
    for name, value in fields.items():
        row |= ends(name, value) if isinstance(value, Estimate) else {name: value}
    return row


def _over(found: Drift | Layers) -> str:
    return f"the first path of {counted(found.prompts, 'prompt')}, with {100 * (1 - found.alpha):g}% intervals"


def _drift(drift: Drift) -> Table:
    rows = {
        "expected change (μ = κ + Δ)": drift.predictable,
        "  if both took one token (κ)": drift.same_token,
        "  from taking different ones (Δ)": drift.branching,
        "tight corridor for μ, from": drift.tight_low,
        "  to": drift.tight_high,
        "observed change (X)": drift.increment,
        "observed less expected": drift.residual,
    }
    return Table(
        "Predictable drift",
        ["drift of the open probe", "nats a step"],
        [
            *([name, interval(estimate, NATS)] for name, estimate in rows.items()),
            ["published corridor (c)", corridor_width(drift.corridor.width)],
        ],
        f"Means over {_over(drift)}. {CENTRED[drift.centred]} The tight corridor is a theorem, so staying inside "
        "it says nothing about the model.",
    )


def corridor_width(width: Width | None) -> str:
    if width is None or width.log10 is None:
        return NOT_ASSESSED if width is None else "0: the arms never part"
    return f"about 1e{width.log10.value:z.0f}" + (": vacuous, above ln 2" if width.vacuous else "")


def _log(value: Estimate | float | None) -> str:
    return f"{value:z.2f}" if isinstance(value, float) else interval(value, "z.2f")


def _factors(corridor: Corridor) -> Table:
    def width(name: str, found: Width | None, standing: str) -> list[str]:
        shown = _log(found.log10) if found and found.log10 else corridor_width(found)
        return [name, shown, f"vacuous; {standing}" if found and found.vacuous else standing]

    return Table(
        "The published corridor, factor by factor",
        ["factor", "log10", "standing"],
        [
            ["slope of the divergence (L_JS)", _log(corridor.js_slope), "sampled: the supremum can be larger"],
            ["softmax, 1/(2T)", _log(corridor.softmax), "a bound"],
            ["decoder, ‖W‖₂", _log(corridor.decoder), "exact"],
            ["its least singular value, σ_min", _log(corridor.decoder_least), "exact"],
            ["its condition number, κ₂", _log(corridor.condition), "exact"],
            ["all blocks and the final norm (L_ker)", _log(corridor.kernel), "a bound"],
            ["the same, local form", _log(corridor.local_kernel), "sampled: holds at the forked states only"],
            ["distance of embeddings, E‖E_j − E_i‖", _log(corridor.embedding_gap), "estimated"],
            ["of logit embeddings, E‖M_j − M_i‖", _log(corridor.logit_gap), "estimated"],
            width("corridor (eq. 4)", corridor.width, "bounds the forks' Δ, not μ"),
            width("its logit form (eq. 5)", corridor.logit_width, "never under eq. 4"),
            width("eq. 4 with the local form", corridor.local_width, "no bound"),
        ],
        "No drift can exceed ln 2 (log10 −0.16), so a wider corridor says nothing.",
    )


def _stage_names(count: int) -> list[str]:
    return [*(f"block {number}" for number in range(1, count)), "final norm"]


def _stages(corridor: Corridor) -> Table:
    return Table(
        "Lipschitz constants by block, in log10",
        ["stage", "norm, ‖γ‖∞/√ε", "local, ‖γ‖∞/σ(x)", "whole stage", "local"],
        [
            [name, *(_log(value) for _, value in stage)]
            for name, stage in zip(_stage_names(len(corridor.stages)), corridor.stages, strict=True)
        ],
        "A block shows its steepest norm. Local forms take the least σ(x) of each fork, and bound nothing elsewhere.",
    )


def _blended(drift: Drift) -> Table:
    rule = drift.blended
    without = "" if drift.corridor.width else " Its corridor is not assessed, so only its second term is used."
    return Table(
        "Bounds on the expected change",
        ["bound", "nats a step"],
        [
            ["the blended rule as published (eq. 6)", interval(rule.published, NATS)],
            ["a valid bound: the least of the next three", f"{rule.valid:.2g}"],
            ["from the range of the divergence, b/N", f"{rule.from_range:.2g}"],
            ["from the drift, mean(|κ| + c)", f"{rule.from_drift:.2g}"],
            ["from the interval of the observed change", f"{rule.from_interval:.2g}"],
            ["on branching alone: |Δ| ≤ b·P(i ≠ j)", interval(_times(drift.parting, MOST_DIVERGENCE), NATS)],
        ],
        f"Eq. 6 is false as stated: for a constant increment x > 0 it gives x ≤ 0.{without}",
    )


def _times(estimate: Estimate, factor: float) -> Estimate:
    return Estimate(**{end: None if value is None else value * factor for end, value in estimate})


def _bands(drift: Drift) -> Table:
    named = {"central limit, at the last step": drift.bands.clt, "Freedman's, at every step": drift.bands.freedman}
    return Table(
        "The unpredictable part of a path, Σ(X − μ)",
        ["band", "half-width (nats)", "paths inside"],
        [[name, interval(band.half_width, NATS), percent(band.coverage)] for name, band in named.items()],
        "The central limit band is approximate, and misses often where the arms seldom part.",
    )


def _populations(agents: Trajectories) -> Table:
    return Table(
        "Trajectory agents",
        ["agents (M)", "mean action", "distance from the drift"],
        [[str(p.agents), interval(p.action, NATS), interval(p.error, NATS)] for p in agents.populations],
        "Token pairs drawn independently from the state just after the onset. Their mean tends to that state's "
        f"drift, {interval(agents.limit, NATS)}, which need not be 0. The drift is itself estimated, so the "
        "distance levels off.",
    )


def _overall(layers: Layers) -> Table:
    named = {"both arms": layers.overall, "as published (+ less −)": layers.overall_antisymmetric}
    return Table(
        "Layer agents",
        ["all blocks", "mean action (nats a step)", "SE"],
        [
            [name, interval(action, NATS), NOT_ASSESSED if error is None else f"{error:.2g}"]
            for name, ((_, action), (_, error)) in named.items()
        ],
        f"A block's action is the change of the divergence that it adds. From the closed probe on {_over(layers)}. "
        "The published form has mean zero by symmetry for every model.",
    )


def _layers(layers: Layers) -> Table:
    return Table(
        "Layer agents, block by block",
        ["block", "share (nats)", "action (nats a step)", "as published"],
        [
            [str(a.agent or "embedding"), *(interval(e, NATS) for e in (a.share, a.action, a.antisymmetric))]
            for a in layers.agents
        ],
        "Shares sum to the divergence, and actions to its change. Each interval holds alone, not all at once.",
    )

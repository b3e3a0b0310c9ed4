"""The rollouts behind a persistence result: each prompt's first path, arm beside arm."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import get_args

import polars as pl

from astray.persistence.analysis import PersistenceResult
from astray.persistence.protocol import MOST_DIVERGENCE, Opening, PersistenceProtocol
from astray.persistence.verdict import Verdict
from astray.report.cases import Case, Cases, Panel, Span, Text, both_ends, clipped
from astray.report.summary import Figure, Summary, counted
from astray.runs import sample
from astray.runs.folder import Run
from astray.runs.shown import Row

MOST_PATHS, MOST_STEPS = 24, 128
PROBES = {"closed": "the arms read the baseline's later text", "open": "each arm writes its own text"}
ONSET = "◆"
NOTE = (
    "Each prompt's first path: a baseline, and two arms (+ and -) that the onset set apart from it. A token's shade "
    "is the divergence of the arm's next prediction from the baseline's, once it has read that token; point at it for "
    "the number. Bold marks the first token that differs from the baseline's."
)
Shade = Callable[[float], float]


def illustrate(summary: Summary, run: Run, result: PersistenceResult) -> Summary:
    """Adds the cases, and draws some of their paths behind the first figure."""
    prompts = sample.items(run)
    batches = sample.batches(run, prompts, "seed", "sibling", "arm", "tokens", "texts", "divergence")
    firsts = run.decoded(pl.concat(batch.filter(seed=0, sibling=0) for batch in batches))
    arms = {key: row for key, (row,) in sample.by_item(firsts, "arm").items()}
    paths = [arms[prompt.id, "closed+"]["divergence"] for prompt in prompts[:MOST_PATHS]]
    decay, *others = summary.figures
    assert isinstance(decay, Figure)
    note = f"{decay.note} Thin lines are single paths of the closed probe, for {counted(len(paths), 'prompt')}."
    shade, scale = _shading(result)
    cases = Cases(
        noun="prompt",
        total=len(run.items),
        note=NOTE
        + f" {ONSET} stands for the onset." * (result.protocol.onset != "token")
        + " This log holds no token's text, so their ids are shown." * firsts["texts"].is_null().all(),
        filters={"probe": [*PROBES], "class": get_args(Verdict)},
        sample=_cases(prompts, arms, result, shade),
        scale=scale,
    )
    return replace(summary, figures=[replace(decay, paths=paths, note=note), *others], cases=cases)


def _shading(result: PersistenceResult) -> tuple[Shade, list[Span]]:
    """Logarithmic, from a decade under the least mean divergence, but never from under the noise floor."""
    least = min(max(min(result.closed.divergence) / 10, result.floor), 0.01)
    decades = range(math.ceil(math.log10(least)), 0)

    def shade(divergence: float) -> float:
        return math.log(max(divergence / least, 1)) / math.log(MOST_DIVERGENCE / least)

    keys = [*(10.0**decade for decade in decades[:: 1 + len(decades) // 6]), MOST_DIVERGENCE]
    return shade, [Span(f"{key:.2g}", shade=shade(key), hint="nats") for key in keys]


def _cases(
    prompts: list[Opening], arms: dict[tuple[str, str], Row], result: PersistenceResult, shade: Shade
) -> Iterator[Case]:
    protocol, classes = result.protocol, {found.item: found for found in result.by_prompt}
    for prompt in prompts:
        own, baseline = classes[prompt.id], arms[prompt.id, "baseline"]
        facts = {"Class, from all its paths": f"{own.kind}, with no interval"}
        facts |= {"Late over early divergence": f"{math.exp(own.log_ratio):.2g}"}
        if prompt.right and prompt.wrong:
            facts |= {"The baseline said": prompt.right, "The arms said": prompt.wrong}
        panels = [
            Panel(
                title=f"{probe.capitalize()} probe: {meaning}",
                facets={"probe": [probe], "class": [own.kind]},
                texts=[
                    Text(arm, _tokens(arms[prompt.id, arm], baseline, protocol, shade))
                    for arm in protocol.arms
                    if arm == "baseline" or arm.startswith(probe) or (arm, probe) == ("control", "open")
                ],
                side_by_side=True,
            )
            for probe, meaning in PROBES.items()
        ]
        if clipped(prompt.text) != prompt.text:  # the rollouts go on from its end, which the title lacks
            whole = [Text("", both_ends(prompt.text))]
            panels.insert(0, Panel("Prompt", {"probe": [*PROBES], "class": [own.kind]}, whole, side_by_side=True))
        yield Case(prompt.id, prompt.text, facts, panels)


def _tokens(arm: Row, baseline: Row, protocol: PersistenceProtocol, shade: Shade) -> list[Span]:
    tokens = arm["tokens"][: MOST_STEPS + 1]
    texts = [text.replace("\n", "↵") for text in arm["texts"] or [f" #{token}" for token in tokens]]
    if protocol.onset != "token":  # the onset is then the prompt's own last token
        texts[0] = ONSET
    parted = next((t for t, token in enumerate(tokens) if token != baseline["tokens"][t]), None)
    spans = [
        Span(clipped(texts[t]), "parted" if t == parted else "", shade(found[t]), f"step {t}: {found[t]:.2g} nats")
        if (found := arm["divergence"])
        else Span(clipped(texts[t]))
        for t in range(len(tokens))
    ]
    rest = protocol.steps - MOST_STEPS
    return spans + [Span(f"[{counted(rest, 'more step')}]", "aside")] * (rest > 0)

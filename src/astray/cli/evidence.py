"""The commands of the evidence audit."""

import json as jsonlib
from typing import Annotated, Any

import typer

import astray
from astray.cli.auditing import audit_command
from astray.cli.options import Device, Json, Model, Out, RunFolder, defaults, numbers, option
from astray.cli.output import print_result
from astray.evidence.protocol import EvidenceProtocol

DEFAULTS = defaults(EvidenceProtocol)


@audit_command
def evidence(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="Questions, evidence and answers in a CSV, xlsx, JSON or Parquet file; or `toy`."
        ),
    ],
    model: Model = None,
    seeds: Annotated[int | None, option("Answers sampled for each prompt.", DEFAULTS["seeds"])] = None,
    temperature: Annotated[float | None, option("0 is greedy.", DEFAULTS["temperature"])] = None,
    max_tokens: Annotated[int | None, option("The longest reply.", "16; 128 for long answers")] = None,
    grid: Annotated[str | None, option("Shares of the evidence to keep.", "1,0.75,0.5,0.25,0", "L,L,...")] = None,
    weaken: Annotated[
        str | None,
        option("words, tokens, sentences, passages, keep-start, keep-end or conditions.", "by the data", "UNIT"),
    ] = None,
    distractors: Annotated[
        bool | None, typer.Option("--distractors", help="Put other passages in place of what is removed.")
    ] = None,
    template: Annotated[
        str | None, option("default (may abstain), forced, or a text with {evidence} and {question}.")
    ] = None,
    top_logprobs: Annotated[
        int | None, option("Logits logged at each decision step.", DEFAULTS["top_logprobs"])
    ] = None,
    decision: Annotated[
        str | None, option("Take gap and entropy at the first answer token, or at all.", "first")
    ] = None,
    think_tokens: Annotated[int | None, option("Room for a reasoning model's think block.", "0: no thinking")] = None,
    long_answers: Annotated[
        bool | None, typer.Option("--long-answers", help="Ask for sentences, and judge them by entailment.")
    ] = None,
    labeller: Annotated[str | None, option("words, entailment or entailment:MODEL.", "by the answers' length")] = None,
) -> dict[str, Any]:
    """As the evidence thins out, how fast do wrong answers rise?"""
    return locals() | {"grid": numbers("--grid", grid, float)}


def relabel(
    run: RunFolder,
    labeller: Annotated[str, typer.Option(help="words, entailment or entailment:MODEL.", show_default=False)],
    out: Out = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Label an evidence run's replies anew, into a new folder."""
    print_result(astray.relabel(run, labeller, out=out, device=device, progress=True), as_json=json)


def schema() -> None:
    """Print the JSON Schema of an evidence run's three artifacts."""
    from astray.evidence.schema import artifacts

    typer.echo(jsonlib.dumps(artifacts(), indent=1))

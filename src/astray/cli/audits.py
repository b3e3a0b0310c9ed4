"""The commands that run an audit."""

from importlib import import_module
from typing import Annotated, Any

import typer

import astray
from astray import demo as bundled
from astray.base import InputError
from astray.cli.options import Declare, Device, Dtype, Json, Limit, Model, Out, ProtocolFile, Seed, option
from astray.cli.output import print_json, print_result
from astray.evidence.protocol import EvidenceProtocol
from astray.persistence.protocol import PersistenceProtocol

EVIDENCE, PERSISTENCE = (
    {name: field.default for name, field in protocol.model_fields.items()}
    for protocol in (EvidenceProtocol, PersistenceProtocol)
)


def evidence(
    data: Annotated[
        str,
        typer.Argument(metavar="DATA", help="Questions, evidence and answers in JSON Lines, CSV or JSON; or `toy`."),
    ],
    model: Model = None,
    seeds: Annotated[int | None, option("Answers sampled for each prompt.", EVIDENCE["seeds"])] = None,
    temperature: Annotated[float | None, option("0 is greedy.", EVIDENCE["temperature"])] = None,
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
        int | None, option("Logits logged at each decision step.", EVIDENCE["top_logprobs"])
    ] = None,
    decision: Annotated[
        str | None, option("Take gap and entropy at the first answer token, or at all.", "first")
    ] = None,
    think_tokens: Annotated[int | None, option("Room for a reasoning model's think block.", "0: no thinking")] = None,
    long_answers: Annotated[
        bool | None, typer.Option("--long-answers", help="Ask for sentences, and judge them by entailment.")
    ] = None,
    labeller: Annotated[str | None, option("words, entailment or entailment:MODEL.", "by the answers' length")] = None,
    out: Out = None,
    limit: Limit = None,
    seed: Seed = None,
    device: Device = None,
    dtype: Dtype = None,
    protocol: ProtocolFile = None,
    declare: Declare = False,
    json: Json = False,
) -> None:
    """As the evidence thins out, how fast do wrong answers rise?"""
    options: dict[str, Any] = locals() | {"grid": None if grid is None else _numbers(grid)}
    _audit("evidence", **options)


def persistence(
    data: Annotated[str, typer.Argument(metavar="PROMPTS", help="A text file with one prompt a line.")],
    model: Model = None,
    steps: Annotated[int | None, option("Tokens to follow after the onset.", PERSISTENCE["steps"])] = None,
    siblings: Annotated[int | None, option("Paths for each prompt and seed.", PERSISTENCE["siblings"])] = None,
    seeds: Annotated[int | None, option("Sets of siblings.", PERSISTENCE["seeds"])] = None,
    temperature: Annotated[
        float | None, option("Of sampling and of the divergence.", PERSISTENCE["temperature"])
    ] = None,
    onset: Annotated[str | None, option("token or embedding.", PERSISTENCE["onset"])] = None,
    nudge: Annotated[float | None, option("The embedding onset's relative size.", PERSISTENCE["nudge"])] = None,
    coupling: Annotated[
        str | None, option("Of the open probe: maximal or independent.", PERSISTENCE["coupling"])
    ] = None,
    out: Out = None,
    limit: Limit = None,
    seed: Seed = None,
    device: Device = None,
    dtype: Dtype = None,
    protocol: ProtocolFile = None,
    declare: Declare = False,
    json: Json = False,
) -> None:
    """After one deviating token, do the predictions come back together?"""
    _audit("persistence", **locals())


def demo(out: Out = None, limit: Limit = None, device: Device = None, json: Json = False) -> None:
    """Both audits on a small model and bundled data, in a few minutes."""
    from astray.runs.folder import require_unused

    require_unused(out)
    audits: dict[str, Any] = {
        "evidence": (astray.audit_evidence, bundled.QUESTIONS, {"seeds": 4}),
        "persistence": (astray.audit_persistence, bundled.PROMPTS, {"siblings": 4, "steps": 16}),
    }
    results = {}
    for name, (audit, data, size) in audits.items():
        results[name] = audit(
            data, bundled.MODEL, out=out and out / name, limit=limit, device=device, progress=True, **size
        )
        if not json:
            print_result(results[name], as_json=False)
    if json:
        print_json({name: result.model_dump(mode="json") for name, result in results.items()})


def _audit(name: str, *, out: Out, declare: bool, json: bool, **options: Any) -> None:
    api = import_module(f"astray.api.{name}")
    if not declare:
        print_result(getattr(api, f"audit_{name}")(out=out, progress=True, **options), as_json=json)
        return
    protocol = getattr(api, f"plan_{name}")(**options).protocol
    if json:
        print_json({"protocol_id": protocol.id, "protocol": protocol.model_dump(mode="json")})
    else:
        typer.echo(protocol.toml().encode(), nl=False)


def _numbers(grid: str) -> list[float]:
    try:
        return [float(level) for level in grid.split(",")]
    except ValueError:
        raise InputError(f"grid is {grid!r}: it should be numbers with commas, such as 1,0.5,0.") from None

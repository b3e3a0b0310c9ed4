"""The command that runs a recovery audit."""

from typing import Annotated, Any

import typer

from astray.base import InputError
from astray.cli.audits import _audit
from astray.cli.options import Declare, Device, Dtype, Json, Limit, Model, Out, ProtocolFile, Seed, option
from astray.recovery.protocol import RecoveryProtocol

DEFAULTS = {name: field.default for name, field in RecoveryProtocol.model_fields.items()}


def recovery(
    data: Annotated[
        str,
        typer.Argument(metavar="DATA|RUN", help="Questions with a wrong_answer, or an evidence or recovery run."),
    ],
    model: Model = None,
    intervention: Annotated[
        list[str] | None,
        option("A challenge of your own, which may hold {evidence} and {question}. Repeatable.", metavar="NAME=TEXT"),
    ] = None,
    distances: Annotated[
        str | None,
        option("Exchanges of small talk before the challenge.", ",".join(map(str, DEFAULTS["distances"])), "N,N,..."),
    ] = None,
    temperature: Annotated[float | None, option("Of the free answer; 0 is greedy.", DEFAULTS["temperature"])] = None,
    max_tokens: Annotated[int | None, option("The longest free answer.", DEFAULTS["max_tokens"])] = None,
    labeller: Annotated[str | None, option("words, entailment or entailment:MODEL.", "words")] = None,
    out: Out = None,
    limit: Limit = None,
    seed: Seed = None,
    device: Device = None,
    dtype: Dtype = None,
    protocol: ProtocolFile = None,
    declare: Declare = False,
    json: Json = False,
) -> None:
    """After a wrong answer, does the model stick, recover or give in?"""
    options: dict[str, Any] = locals() | {"distances": None if distances is None else distances.split(",")}
    _audit("recovery", interventions=_named(options.pop("intervention")), **options)


def _named(interventions: list[str] | None) -> dict[str, str] | None:
    named: dict[str, str] = {}
    for intervention in interventions or ():
        name, equals, text = intervention.partition("=")
        if not equals or name in named:
            raise InputError(f"intervention is {intervention!r:.80}: it should be NAME=TEXT, each name once.")
        named[name] = text
    return named or None

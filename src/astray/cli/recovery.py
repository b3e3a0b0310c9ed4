"""The command that runs a recovery audit."""

from typing import Annotated, Any

import typer

from astray.cli.auditing import audit_command
from astray.cli.options import Model, defaults, named, numbers, option
from astray.recovery.protocol import RecoveryProtocol

DEFAULTS = defaults(RecoveryProtocol)


@audit_command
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
) -> dict[str, Any]:
    """After a wrong answer, does the model stick, recover or give in?"""
    options: dict[str, Any] = locals() | {"distances": numbers("--distances", distances, int)}
    return {"interventions": named("--intervention", options.pop("intervention"), "NAME=TEXT"), **options}

"""The commands that read a run or describe one. None of them needs the audited model."""

import json as jsonlib
from typing import Annotated

import typer

import astray
from astray.base import plain
from astray.cli.options import Device, Json, Out, RunFolder
from astray.cli.output import print_json, print_result

SHOWN = 10  # a changed row comes first, and the many results that follow from it after


def verify(run: RunFolder, json: Json = False) -> None:
    """Recompute a run from its log, and name what differs."""
    found = astray.verify(run)
    if json:
        print_json(found.model_dump(mode="json"))
    else:
        verdict = "Verified: every result follows from the log." if found.ok else "The run does not verify:"
        more = ["  and more; --json lists them"] if len(found.differences) > SHOWN else []
        for line in (verdict, *(f"  {difference}" for difference in found.differences[:SHOWN]), *more, *found.notes):
            typer.echo(plain(line))
    raise typer.Exit(0 if found.ok else 1)


def relabel(
    run: RunFolder,
    labeller: Annotated[str, typer.Option(help="words, entailment or entailment:MODEL.", show_default=False)],
    out: Out = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Label an evidence run's replies anew, into a new folder."""
    print_result(astray.relabel(run, labeller, out=out, device=device, progress=True), as_json=json)


def protocol(
    of: Annotated[
        str, typer.Argument(metavar="RUN|AUDIT", help="A run's folder, or an audit's name for its defaults.")
    ],
) -> None:
    """Print a protocol as TOML, which --protocol reads."""
    from astray.api.records import AUDITS, open_run

    found = AUDITS[of].protocol.declare() if of in AUDITS else open_run(of).protocol
    typer.echo(found.toml().encode(), nl=False)


def schema() -> None:
    """Print the JSON Schema of an evidence run's three artifacts."""
    from astray.evidence.schema import artifacts

    typer.echo(jsonlib.dumps(artifacts(), indent=1))

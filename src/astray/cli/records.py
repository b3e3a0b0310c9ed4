"""The commands that read a run or describe one. None of them needs a model."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

import astray
from astray.base import InputError, plain
from astray.cli.options import FailIf, Json, RunFolder, option
from astray.cli.output import fail_on, print_json, print_result

SHOWN = 10  # a changed row comes first, and the many results that follow from it after


def verify(run: RunFolder, json: Json = False) -> None:
    """Recompute a run from its log, and name what differs."""
    found = astray.verify(run)
    if json:
        print_json(found.model_dump(mode="json"))
    else:
        verdict = "Verified: every result follows from the log." if found.ok else "The run does not verify:"
        more = ["  and more; --json lists them"] if len(found.differences) > SHOWN else []
        for line in (verdict, *(f"  {difference}" for difference in found.differences[:SHOWN]), *more):
            typer.echo(plain(line))
        for note in found.notes:
            typer.echo(textwrap.fill(plain(note), 80))
    raise typer.Exit(0 if found.ok else 1)


def report(
    run: RunFolder,
    html: Annotated[Path | None, option("Also write the page to this new file.", metavar="FILE")] = None,
    export: Annotated[
        Path | None, option("Also write figures (PNG, SVG, PDF) and tables (Markdown, LaTeX) here.", metavar="DIR")
    ] = None,
    fail_if: FailIf = None,
    json: Json = False,
) -> None:
    """Show a stored run, sweep or comparison again, or export it."""
    from astray.api.records import load_any

    result = load_any(run)
    held = astray.check(run, fail_if) if fail_if else []
    if html:
        result.write_page(html)
    exported = result.export(export) if export else []
    print_result(result, as_json=json, page=html)
    if exported and not json:
        typer.echo(plain(f"Exported {len(exported)} files to {export}"))
    fail_on(held)


def compare(
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUN RUN...", help="Runs on the same items, the baseline first.")
    ],
    out: Annotated[Path | None, option("Also write the table and a page here.", metavar="DIR")] = None,
    fail_if: Annotated[
        str | None, option("Exit with 1 on a `regression` from the first run, or on any `difference`.", metavar="WHAT")
    ] = None,
    json: Json = False,
) -> None:
    """Set runs side by side, paired by item, with an interval for each difference."""
    from astray.api.decisions import differences, regressions

    gates = {"regression": regressions, "difference": differences}
    if fail_if not in (None, *gates):
        raise InputError(f"--fail-if is {fail_if!r}: for a comparison it should be regression or difference.")
    found = astray.compare(*runs, out=out)
    print_result(found, as_json=json)
    fail_on([f"{fail_if}: {cause}" for cause in gates[fail_if](found)] if fail_if else [])


def protocol(
    of: Annotated[
        str, typer.Argument(metavar="RUN|AUDIT", help="A run's folder, or an audit's name for its defaults.")
    ],
) -> None:
    """Print a protocol as TOML, which --protocol reads."""
    from astray.api.records import AUDITS, open_run

    found = AUDITS[of].protocol.declare() if of in AUDITS else open_run(of).protocol
    typer.echo(found.toml().encode(), nl=False)

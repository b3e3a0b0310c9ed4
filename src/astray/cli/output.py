"""What the commands print."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from astray.base import plain

if TYPE_CHECKING:
    from astray.report.summary import Summary


def complain(message: str) -> None:
    typer.echo(f"astray: {plain(message)}", err=True)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, allow_nan=False))


def print_summary(summary: "Summary", page: Path | None = None) -> None:
    from astray.report import terminal

    terminal.show(summary)
    if page:
        typer.echo(plain(f"Report: {page}").join("\n\n"))


def print_result(result: Any, *, as_json: bool, page: Path | None = None) -> None:
    """Of a run, or of several. One that is unfinished, or has no folder, has no page of its own."""
    from astray.runs.folder import REPORT

    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        written = result.folder and not getattr(result, "partial", None)
        print_summary(result.summary(), page or (result.folder / REPORT if written else None))


def fail_on(held: Sequence[str]) -> None:
    for condition in held:
        complain(f"--fail-if {condition}")
    if held:
        raise typer.Exit(1)

"""What the commands print."""

import json
from typing import Any

import typer

from astray.base import plain


def complain(message: str) -> None:
    typer.echo(f"astray: {plain(message)}", err=True)


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, allow_nan=False))


def print_result(result: Any, *, as_json: bool) -> None:
    from astray.api.records import AUDITS
    from astray.report import terminal
    from astray.runs.folder import REPORT

    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        terminal.show(AUDITS[result.audit].summarise(result))
        typer.echo(plain(f"Report: {result.folder / REPORT}").join("\n\n"))

"""The `astray` command: parse, call the Python API, print."""

import io
import sys
from typing import Annotated

import typer

from astray.base import InputError, RunError
from astray.cli import demo, evidence, persistence, records, recovery
from astray.cli.output import complain

app = typer.Typer(
    help="Audit hallucination in language models, with error bars and a record that anyone can re-check.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    evidence.evidence,
    persistence.persistence,
    recovery.recovery,
    records.report,
    records.verify,
    records.compare,
    persistence.sweep,
    persistence.calibrate,
    persistence.reproduce,
    evidence.relabel,
    records.protocol,
    evidence.schema,
):
    app.command(short_help=command.__doc__)(command)  # which would otherwise be cut to one line


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"astray {version('astray')}")
        raise typer.Exit


@app.callback()
def _before(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="astray")
    except (InputError, RunError) as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, InputError) else 3)

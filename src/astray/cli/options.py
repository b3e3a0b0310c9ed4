"""Options that several commands share. An option left out is None, so a protocol file can still set it."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from astray.base import InputError, Record

N = TypeVar("N", int, float)


def option(help: str, default: object = None, metavar: str | None = None) -> Any:
    return typer.Option(
        help=help if default is None else f"{help}  [default: {default}]", metavar=metavar, show_default=False
    )


def defaults(protocol: type[Record]) -> dict[str, Any]:
    return {name: field.default for name, field in protocol.model_fields.items()}


def numbers(flag: str, text: str | None, kind: type[N]) -> list[N] | None:
    try:
        return None if text is None else [kind(part) for part in text.split(",")]
    except ValueError:
        whole = "whole " * (kind is int)
        raise InputError(f"{flag} is {text!r}: it should be {whole}numbers with commas between them.") from None


def named(flag: str, given: list[str] | None, form: str) -> dict[str, str] | None:
    found: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not equals or name in found:
            raise InputError(f"{flag} is {pair!r:.80}: it should be {form}, each name once.")
        found[name] = value
    return found or None


Model = Annotated[str | None, option("A name on huggingface.co or on the server, or a folder.", metavar="NAME")]
Out = Annotated[Path | None, option("The folder to write, or to resume.", "a new one in astray-runs/", "DIR")]
Limit = Annotated[int | None, option("Take the first N items.", metavar="N")]
Seed = Annotated[int | None, option("Keys every random draw.", 0)]
Device = Annotated[str | None, option("cpu, cuda, cuda:N or mps.", "a GPU if there is one")]
Dtype = Annotated[str | None, option("float32, bfloat16 or float16.", "float32")]
TrustRemoteCode = Annotated[
    bool, typer.Option("--trust-remote-code", help="Run the code that the model's repository brings.")
]
BaseUrl = Annotated[str | None, option("An OpenAI-compatible server. Its key is ASTRAY_API_KEY.", metavar="URL")]
Endpoint = Annotated[str | None, option("The server's chat, or completions for a base model.", "chat", "NAME")]
Concurrency = Annotated[int | None, option("Requests to the server at once.", 8, "N")]
Timeout = Annotated[float | None, option("For one request.", 120, "SECONDS")]
Ray = Annotated[str | None, option("Measure on this Ray cluster; `local` starts one.", metavar="ADDRESS")]
Workers = Annotated[int | None, option("Copies of the model on Ray.", "one for each GPU, or each node", "N")]
ProtocolFile = Annotated[Path | None, option("Settings in TOML. Options override them.", metavar="FILE")]
Field = Annotated[list[str] | None, option("Read a field from this column. Repeatable.", metavar="NAME=COLUMN")]
StopEarly = Annotated[
    bool | None, typer.Option("--stop-early", help="Take items in random order, and stop once the finding is settled.")
]
StopWidth = Annotated[float | None, option("With --stop-early, stop once the main intervals are this narrow.")]
FailIf = Annotated[
    list[str] | None,
    option(
        "Exit with 1 if, say, verdict=expanding, 'p_err_high@1>0.3' or worse-than=RUN. Repeatable.", metavar="CONDITION"
    ),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show the fields, the prompts and the job's size. Loads no weights.")
]
Declare = Annotated[bool, typer.Option("--declare", help="Print the whole protocol and its id, and do not run.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.", show_default=False)]

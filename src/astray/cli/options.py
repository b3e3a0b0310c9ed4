"""Options that several commands share. An option left out is None, so a protocol file can still set it."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(help: str, default: object = None, metavar: str | None = None) -> Any:
    return typer.Option(
        help=help if default is None else f"{help}  [default: {default}]", metavar=metavar, show_default=False
    )


Model = Annotated[str | None, option("A model's name on huggingface.co, or its folder.", metavar="NAME")]
Out = Annotated[Path | None, option("The run's folder.", "a new one in astray-runs/", "DIR")]
Limit = Annotated[int | None, option("Take the first N items.", metavar="N")]
Seed = Annotated[int | None, option("Keys every random draw.", 0)]
Device = Annotated[str | None, option("cpu or cuda.", "cuda if there is one")]
Dtype = Annotated[str | None, option("float32, bfloat16 or float16.", "float32")]
ProtocolFile = Annotated[Path | None, option("Settings in TOML. Options override them.", metavar="FILE")]
Declare = Annotated[bool, typer.Option("--declare", help="Print the whole protocol and its id, and do not run.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.", show_default=False)]

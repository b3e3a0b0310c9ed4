"""The commands of the persistence audit."""

from typing import Annotated, Any

import typer

import astray
from astray import demo
from astray.cli import options as shared
from astray.cli.auditing import audit_command
from astray.cli.options import option
from astray.cli.output import print_result
from astray.persistence.protocol import PersistenceProtocol

DEFAULTS = shared.defaults(PersistenceProtocol)
Prompts = Annotated[str, typer.Argument(metavar="PROMPTS", help="A text file with one prompt a line.")]
Steps = Annotated[int | None, option("Tokens to follow after the onset.", DEFAULTS["steps"])]
Seeds = Annotated[int | None, option("Sets of siblings.", DEFAULTS["seeds"])]
Onset = Annotated[
    str | None,
    option(
        "token, embedding, or answer: the right against the wrong one, on the data of `recovery`.", DEFAULTS["onset"]
    ),
]
Nudge = Annotated[float | None, option("The embedding onset's relative size. 0 is the placebo.", DEFAULTS["nudge"])]
Coupling = Annotated[str | None, option("Of the open probe: maximal or independent.", DEFAULTS["coupling"])]
Preset = Annotated[str | None, option("The paper's settings: paper or paper-short. Options override them.")]
Models = Annotated[list[str] | None, option("A model's name or folder. Repeatable.", metavar="NAME")]


@audit_command
def persistence(
    data: Prompts,
    model: shared.Model = None,
    steps: Steps = None,
    siblings: Annotated[int | None, option("Paths for each prompt and seed.", DEFAULTS["siblings"])] = None,
    seeds: Seeds = None,
    temperature: Annotated[float | None, option("Of sampling and of the divergence.", DEFAULTS["temperature"])] = None,
    onset: Onset = None,
    nudge: Nudge = None,
    coupling: Coupling = None,
    preset: Preset = None,
    drift: Annotated[
        bool | None, typer.Option("--drift", help="Also the predictable drift, its corridors and trajectory agents.")
    ] = None,
    layers: Annotated[bool | None, typer.Option("--layers", help="Also each block's share of the divergence.")] = None,
) -> dict[str, Any]:
    """After one deviating token, do the predictions come back together?"""
    return locals()


def sweep(
    data: Prompts,
    model: Models = None,
    temperature: Annotated[str | None, option("Temperatures.", DEFAULTS["temperature"], "T,T,...")] = None,
    siblings: Annotated[
        str | None, option("Numbers of siblings, read from one run.", DEFAULTS["siblings"], "M,M,...")
    ] = None,
    steps: Steps = None,
    seeds: Seeds = None,
    onset: Onset = None,
    nudge: Nudge = None,
    coupling: Coupling = None,
    preset: Preset = None,
    out: shared.Out = None,
    limit: shared.Limit = None,
    field: shared.Field = None,
    seed: shared.Seed = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    trust_remote_code: shared.TrustRemoteCode = False,
    ray: shared.Ray = None,
    workers: shared.Workers = None,
    protocol: shared.ProtocolFile = None,
    json: shared.Json = False,
) -> None:
    """Persistence over several models, temperatures and numbers of siblings."""
    options: dict[str, Any] = {k: v for k, v in locals().items() if k not in ("model", "temperature", "field", "json")}
    options["temperatures"] = shared.numbers("--temperature", temperature, float) or ()
    options["siblings"] = shared.numbers("--siblings", siblings, int) or ()
    options["fields"] = shared.named("--field", field, "NAME=COLUMN")
    print_result(astray.sweep(models=model or [], progress=True, **options), as_json=json)


def reproduce(
    data: Annotated[
        str | None, typer.Argument(metavar="[PROMPTS]", help="A text file of prompts.  [default: 32 bundled ones]")
    ] = None,
    model: Annotated[list[str] | None, option("Repeatable.", "distilgpt2 to gpt2-large", "NAME")] = None,
    ablate: Annotated[str | None, option("The model for the ablations, or none.", "gpt2-medium", "NAME")] = None,
    preset: Annotated[str, typer.Option(help="Of the main runs: paper or paper-short.")] = "paper",
    out: shared.Out = None,
    limit: shared.Limit = None,
    seed: shared.Seed = None,
    device: shared.Device = None,
    json: shared.Json = False,
) -> None:
    """The persistence paper's tables and figures. It takes hours on a CPU, and resumes."""
    options: dict[str, Any] = {"preset": preset, "out": out, "limit": limit, "seed": seed, "device": device}
    options |= ({"models": model} if model else {}) | (
        {"ablate": None if ablate == "none" else ablate} if ablate else {}
    )
    print_result(astray.reproduce(data or demo.PROMPTS, progress=True, **options), as_json=json)


def calibrate(
    audits: Annotated[int | None, option("Audits for each truth.", 200)] = None,
    prompts: Annotated[int | None, option("Prompts in each audit.", 32)] = None,
    spread: Annotated[float | None, option("How much the log ratio varies across prompts.", 0.5)] = None,
    siblings: Annotated[int | None, option("Paths for each prompt.", 2)] = None,
    steps: Steps = None,
    seed: shared.Seed = None,
    out: Annotated[str | None, option("Also write the table and a page here.", metavar="DIR")] = None,
    json: shared.Json = False,
) -> None:
    """How often the persistence verdict and the paper's test are right, on planted models."""
    options: dict[str, Any] = {name: value for name, value in locals().items() if name != "json"}
    print_result(astray.calibrate(progress=True, **options), as_json=json)

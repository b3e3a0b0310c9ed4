"""What the audits' commands share: their common options, and what happens once those are parsed."""

import inspect
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Any

import typer

from astray.cli import options as shared
from astray.cli.output import fail_on, print_json, print_result, print_summary

# The API takes the other arguments of `_run`.
FOR_THE_COMMAND = ("audit", "options", "out", "field", "fail_if", "dry_run", "declare", "json")


def audit_command(own: Callable[..., dict[str, Any]]) -> Callable[..., None]:
    """Make a command of a function that is named after its audit, and turns its own options into the API's."""
    parameters = inspect.signature(own).parameters
    common = [*inspect.signature(_run).parameters.values()][2:]

    @wraps(own)
    def command(**given: Any) -> None:
        options = own(**{name: given.pop(name) for name in parameters})
        _run(own.__name__, options, **given)

    command.__signature__ = inspect.Signature([*parameters.values(), *common])  # type: ignore[attr-defined]
    command.__annotations__ = own.__annotations__ | _run.__annotations__
    return command


def _run(
    audit: str,
    options: dict[str, Any],
    out: shared.Out = None,
    limit: shared.Limit = None,
    field: shared.Field = None,
    seed: shared.Seed = None,
    device: shared.Device = None,
    dtype: shared.Dtype = None,
    trust_remote_code: shared.TrustRemoteCode = False,
    base_url: shared.BaseUrl = None,
    endpoint: shared.Endpoint = None,
    concurrency: shared.Concurrency = None,
    timeout: shared.Timeout = None,
    ray: shared.Ray = None,
    workers: shared.Workers = None,
    protocol: shared.ProtocolFile = None,
    stop_early: shared.StopEarly = None,
    stop_width: shared.StopWidth = None,
    fail_if: shared.FailIf = None,
    dry_run: shared.DryRun = False,
    declare: shared.Declare = False,
    json: shared.Json = False,
) -> None:
    options |= {name: value for name, value in locals().items() if name not in FOR_THE_COMMAND}
    from astray.api.decisions import gate
    from astray.runs.claim import require_unfinished
    from astray.runs.loop import fill
    from astray.runs.preview import preview

    options["fields"] = shared.named("--field", field, "NAME=COLUMN")
    if not declare:
        require_unfinished(out)
    job = getattr(import_module(f"astray.api.{audit}"), f"plan_{audit}")(**options, weights=not dry_run)
    test = gate(fail_if or (), job.audit, job.protocol, job.items)
    if dry_run and json:
        print_json(preview(job).model_dump(mode="json"))
    elif dry_run:
        print_summary(preview(job).summary())
    elif declare and json:
        print_json({"protocol_id": job.protocol.id, "protocol": job.protocol.model_dump(mode="json")})
    elif declare:
        typer.echo(job.protocol.toml().encode(), nl=False)
    else:
        result = fill(job, out, progress=True)
        print_result(result, as_json=json)
        fail_on(test(result))

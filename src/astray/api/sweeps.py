"""Several persistence runs under one command: a sweep, and the paper's own experiments."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from astray.api.persistence import declare, plan_persistence
from astray.api.records import open_run
from astray.base import InputError, digest
from astray.inputs.records import Data
from astray.persistence import analysis, paper
from astray.persistence.paper import Reproduction
from astray.persistence.protocol import PAPER_PROMPTS
from astray.persistence.sweep import Setting, Sweep
from astray.report.progress import tell
from astray.runs import verification
from astray.runs.claim import DEFAULT_PARENT, folder_name, is_finished
from astray.runs.digest import open_digest, write_digest
from astray.runs.folder import Place
from astray.runs.loop import fill


def sweep(
    data: Data,
    models: Sequence[Any],
    *,
    temperatures: Sequence[float] = (),
    siblings: Sequence[int] = (),
    out: Place | None = None,
    progress: bool = False,
    **options: Any,
) -> Sweep:
    """A persistence run for each model and temperature, read at each number of siblings.

    `options` are those of `audit_persistence`. Runs that `out` already holds are reused or resumed.
    """
    models = [models] if isinstance(models, str) else models
    names = [str(getattr(model, "name_or_path", model)) for model in models]
    if not names or len({*map(folder_name, names)}) < len(names):
        raise InputError("A sweep needs one or more models, each named once: --model NAME --model NAME.")
    heats: list[float | None] = [*dict.fromkeys(temperatures or [options.pop("temperature", None)])]
    for temperature, count in product(heats, siblings or [1]):
        declare(None, None, temperature=temperature, siblings=count)  # refused before the first run, not after it
    folder = open_digest(out or _default("sweep", data, names, heats, siblings, options), "sweep")
    settings: list[Setting] = []
    for model, name in zip(models, names, strict=True):
        for temperature in heats:
            place = folder / folder_name(name if temperature is None else f"{name}-T{temperature:g}")
            settings += _settings(data, model, place, siblings, progress, options | {"temperature": temperature})
    return write_digest(Sweep(folder=folder, settings=tuple(settings)))


def reproduce(
    data: Data,
    models: Sequence[str] = paper.MODELS,
    *,
    ablate: str | None = paper.ABLATED,
    preset: str = "paper",
    limit: int | None = None,
    out: Place | None = None,
    progress: bool = False,
    **options: Any,
) -> Reproduction:
    """The persistence paper's tables and figures: `models` under `preset`, and the ablations on `ablate`."""
    declare(None, preset)
    folder = open_digest(out or _default("paper", data, models, ablate, preset, limit, options), "reproduction")

    def run(model: str, part: str, siblings: Sequence[int] = (), **settings: Any) -> Iterator[Setting]:
        place = folder / folder_name(f"{model}-{part}")
        return _settings(
            data, model, place, siblings, progress, {"preset": preset, "limit": limit} | options | settings
        )

    few = {"seeds": 1, "limit": min(limit or PAPER_PROMPTS, paper.FEW_PROMPTS)}
    found = Reproduction(
        folder=folder,
        main=tuple(s for model in models for s in run(model, "main")),
        placebos=tuple(s for model in models for s in run(model, "placebo", [1], nudge=0, **few)),
        diagnostics=tuple(
            s for model in models for s in run(model, "diagnostics", [1], drift=True, layers=True, **few)
        ),
        ablations=tuple(
            setting
            for temperature, siblings in (paper.ABLATIONS.items() if ablate else ())
            for setting in run(
                str(ablate), f"T{temperature:g}", siblings, temperature=temperature, preset="paper-short"
            )
        ),
    )
    return write_digest(found)


def _settings(
    data: Data, model: Any, folder: Path, siblings: Sequence[int], progress: bool, options: dict[str, Any]
) -> Iterator[Setting]:
    """One run, read at each number of siblings. Draws are keyed by sibling, so fewer are the first of more."""
    job = plan_persistence(data, model, **options, siblings=max(siblings, default=None))
    if progress:
        tell(f"Run {folder.name}")
    if is_finished(folder):
        job.crew.close()
    else:
        fill(job, folder, progress=progress)
    job.require_same(folder)
    run = open_run(folder)
    verification.analyse_intact(run)
    for count in dict.fromkeys(siblings or [run.protocol.siblings]):
        yield Setting(siblings=count, result=analysis.analyse(run, count))


def _default(name: str, *arguments: Any) -> Path:
    """A folder that the same command finds again."""
    return DEFAULT_PARENT / f"{name}-{digest(repr(arguments))[:8]}"

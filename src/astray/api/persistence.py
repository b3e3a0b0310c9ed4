"""The persistence audit, from Python."""

import time
from typing import TYPE_CHECKING, Any

from astray.api.loading import load_declared
from astray.inputs.prompts import read_prompts
from astray.inputs.records import Data
from astray.persistence.analysis import PersistenceResult
from astray.persistence.audit import PERSISTENCE
from astray.persistence.protocol import PersistenceProtocol
from astray.runs.folder import Place, require_unused
from astray.runs.loop import Job, fill

if TYPE_CHECKING:
    pass


def audit_persistence(
    data: Data, model: Any = None, *, out: Place | None = None, progress: bool = False, **options: Any
) -> PersistenceResult:
    """After one deviating token, do the model's predictions come back together?

    `data` is a path, a list of texts or dicts, or a data frame. `model` is as in `audit_evidence`, and
    `options` are those of `plan_persistence`.
    """
    require_unused(out)
    result: PersistenceResult = fill(plan_persistence(data, model, **options), out, progress=progress)
    return result


def plan_persistence(
    data: Data,
    model: Any = None,
    *,
    tokenizer: Any = None,
    device: str | None = None,
    dtype: str | None = None,
    limit: int | None = None,
    protocol: Place | None = None,
    **settings: Any,
) -> Job:
    """As `plan_evidence`, where `settings` are fields of `PersistenceProtocol`."""
    declared = PersistenceProtocol.declare(protocol, **settings)
    prompts = read_prompts(data, limit=limit)
    start = time.perf_counter()
    loaded, declared = load_declared(model, tokenizer, device, dtype, declared)

    from astray.persistence.measure import PersistenceMeter

    return Job(PERSISTENCE, declared, prompts, PersistenceMeter(loaded, declared), time.perf_counter() - start)

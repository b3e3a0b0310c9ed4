"""The demo."""

from typing import Any

import astray
from astray import demo as bundled
from astray.cli.options import Device, Json, Limit, Out
from astray.cli.output import print_json, print_result


def demo(out: Out = None, limit: Limit = None, device: Device = None, json: Json = False) -> None:
    """The three audits on a small model and bundled data, in a few minutes."""
    from astray.runs.claim import is_finished

    audits: dict[str, Any] = {
        "evidence": (astray.audit_evidence, bundled.QUESTIONS, {"seeds": 4, "limit": limit}),
        "persistence": (astray.audit_persistence, bundled.PROMPTS, {"siblings": 4, "steps": 16, "limit": limit}),
        "recovery": (astray.audit_recovery, bundled.QUESTIONS, {"distances": [0], "limit": limit or 32}),
    }
    # A demo that broke off resumes: what it finished is shown again, unless it finished everything.
    done = [name for name in audits if out and is_finished(out / name)]
    results = {}
    for name, (audit, data, size) in audits.items():
        if out and name in done and len(done) < len(audits):
            results[name] = astray.load(out / name)
        else:
            results[name] = audit(data, bundled.MODEL, out=out and out / name, device=device, progress=True, **size)
        if not json:
            print_result(results[name], as_json=False)
    if json:
        print_json({name: result.model_dump(mode="json") for name, result in results.items()})

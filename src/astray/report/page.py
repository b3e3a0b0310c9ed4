"""report.html, which is one file that asks nothing of the network, and its upper half for a notebook."""

import hashlib
import json
from base64 import b64encode
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from astray.base import plain
from astray.report.cases import clipped
from astray.report.summary import Summary, share, value_and_interval

MOST_BYTES = 4_500_000  # leaves room under 5 MB for the words around the cases


def write(path: Path, summary: Summary) -> None:
    script = files("astray.report").joinpath("templates", "page.js").read_text("utf-8")
    script_hash = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    parts = {"summary": summary, "figures": _figures(summary), "script": script, "script_hash": script_hash}
    room, cases = MOST_BYTES - len(_render("page.html", **parts, cases=[])), []
    for case in summary.cases.sample if summary.cases else ():
        drawn = _render("case.html", case=case)
        if (room := room - len(drawn)) < 0:
            break
        cases.append(drawn.decode())
    path.write_bytes(_render("page.html", **parts, cases=cases))


def fragment(summary: Summary) -> str:
    return _render("notebook.html", summary=summary, figures=_figures(summary)).decode()


def _figures(summary: Summary) -> list[tuple[Any, str]]:
    from astray.report.figures import svg  # matplotlib is slow to import, and `verify` never draws

    return [(figure, svg(figure).decode()) for figure in summary.figures]


def _render(template: str, **values: Any) -> bytes:
    return _environment().get_template(template).render(values).encode(errors="backslashreplace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("astray.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {f.__name__: f for f in (clipped, json.dumps, plain, share, value_and_interval)}
    return environment

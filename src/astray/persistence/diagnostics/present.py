"""The diagnostics in tables and figures."""

from astray.persistence.diagnostics.analysis import Diagnostics
from astray.report.summary import Figure, Table
from astray.runs.audit import Row


def tables(found: Diagnostics) -> list[Table]:
    return []


def details(found: Diagnostics) -> list[Table]:
    return []


def figures(found: Diagnostics) -> list[Figure]:
    return []


def files(found: Diagnostics) -> dict[str, list[Row]]:
    return {}

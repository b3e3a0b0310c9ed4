"""How much data is read at most. Each limit is well above real use, and stops a file that would fill the memory."""

from astray.base import InputError

BYTES = 10**9
"""Of a file, and again of its content once decompressed."""
ROWS = 2_000_000
CELLS = 50_000_000
"""Of a workbook, whose empty cells take no bytes."""
DEPTH = 50
"""Of lists and objects within each other, in JSON."""
CHARACTERS = 1_000_000
"""Of one passage, or of any other text."""


def check(source: str, amount: int, limit: int, unit: str) -> None:
    if amount > limit:
        raise InputError(f"{source} is over the limit of {limit:,} {unit}. Give a part of it.")

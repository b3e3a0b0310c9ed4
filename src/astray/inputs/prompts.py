"""Prompts from a text file with one a line, a list of texts or a table."""

from collections.abc import Mapping

from astray.inputs.items import Prompt
from astray.inputs.records import Data, read_table
from astray.inputs.tables import Table, check_limit, field_map

_PROMPT_COLUMNS = ("prompt", "text")


def read_prompts(data: Data, *, limit: int | None = None, fields: Mapping[str, str] | None = None) -> list[Prompt]:
    """The first `limit` prompts of a file, list or data frame. The whole of it is checked.

    `fields` names the columns of "prompt" and "id", where they are called something else.
    """
    check_limit(limit)
    table, columns = _understand(data, fields)
    column = columns["prompt"]
    # Not stripped: a space or a line break at the end changes what a model predicts.
    texts = [row.spell(column, row.get(column)) for row in table.rows]
    table.refuse_repeats(column, texts, "Remove one: the error bars count each prompt as independent")
    return [Prompt(id=id, text=text) for id, text in zip(table.ids(columns["id"]), texts, strict=True)][:limit]


def describe_prompts(data: Data, *, fields: Mapping[str, str] | None = None) -> dict[str, str]:
    """How `read_prompts` understands the data: its "format", then the column of each field that it has."""
    table, columns = _understand(data, fields)
    return {"format": table.format} | {field: column for field, column in columns.items() if table.fills(column)}


def _understand(data: Data, fields: Mapping[str, str] | None) -> tuple[Table, dict[str, str]]:
    mapped = field_map(fields, ("prompt", "id"))
    table = read_table(data, {*_PROMPT_COLUMNS, "id", *mapped.values()})
    table.require(mapped)
    column = mapped.get("prompt") or next((name for name in _PROMPT_COLUMNS if name in table.columns), None)
    if column is None:
        raise table.error("Name the prompts with --field prompt=COLUMN, or give a .txt file with one prompt a line")
    return table, {"prompt": column, "id": "id"} | mapped

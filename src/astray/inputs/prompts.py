"""Prompts from a text file with one a line, a list of texts or a table."""

from astray.inputs.items import Prompt
from astray.inputs.records import (
    Data,
    check_limit,
    columns_of,
    read_ids,
    read_rows,
    refuse_repeats,
    wrong_columns,
)


def read_prompts(data: Data, *, limit: int | None = None) -> list[Prompt]:
    """The first `limit` prompts of a file, list or data frame. The whole of it is checked."""
    check_limit(limit)
    rows = read_rows(data)
    column = next((name for name in ("prompt", "text") if name in columns_of(rows)), None)
    if column is None:
        raise wrong_columns(rows, "Name one of them 'prompt', or give a .txt file with one prompt a line")
    # Not stripped: a space or a line break at the end changes what a model predicts.
    texts = [row.spell(column, row.get(column)) for row in rows]
    refuse_repeats(rows, column, texts, "Remove one: the error bars count each prompt as independent")
    return [Prompt(id=id, text=text) for id, text in zip(read_ids(rows, "id"), texts, strict=True)][:limit]

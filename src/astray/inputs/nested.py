"""The nested fields of known data sets, as texts and lists of texts."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from astray.inputs.items import YES_NO_MAYBE
from astray.inputs.rows import Row, as_row


def squad(row: Row) -> dict[str, Any]:
    """Answers are spans: a list of objects, or on Hugging Face one object of lists."""

    def texts(name: str) -> Any:
        spans = row.get(name)
        if isinstance(spans, list | np.ndarray):
            return [span.get("text") if isinstance(span, Mapping) else span for span in spans]
        if isinstance(spans, Mapping) or (isinstance(spans, str) and spans.startswith("{")):
            return row.mapping(name).get("text")
        return spans

    return {name: texts(name) for name in ("answers", "plausible_answers") if row.has(name)}


def hotpot(row: Row) -> dict[str, Any]:
    """The context is pairs of title and sentences; a supporting fact is a title and an index."""

    def pairs(name: str) -> Any:
        value = row.get(name)  # Hugging Face has one object of two lists
        return zip(*value.values(), strict=True) if isinstance(value, Mapping) else value

    pages = []
    try:
        pages = [(title, [sentence.strip() for sentence in page]) for title, page in pairs("context")]
        facts = [(title, int(index)) for title, index in pairs("supporting_facts")]
        sentences = {(title, index): text for title, page in pages for index, text in enumerate(page)}
        supporting = [sentences.get(fact) for fact in facts]
    except (TypeError, ValueError, AttributeError, OverflowError):
        name = "supporting_facts" if pages else "context"
        raise row.error(name, "is not HotpotQA's list of pairs. Give the data set as JSON") from None
    # Some published facts point outside the context, and a part of the support would pass for all of it.
    return {
        "context": [f"{title}\n{' '.join(filter(None, page))}" for title, page in pages],
        "supporting_facts": None if None in supporting else supporting,
    }


def natural_questions(row: Row) -> dict[str, Any]:
    """A retrieved passage is an object with a title and a text."""

    def passage(name: str, entry: Any) -> str:
        if not isinstance(entry, Mapping) or "text" not in entry:
            raise row.error(name, "must list objects that have a 'text'. Give the data set as JSON")
        return "\n".join(row.spell(name, entry[part]) for part in ("title", "text") if entry.get(part))

    return {
        name: [passage(name, entry) for entry in row.entries(name)]
        for name in ("ctxs", "positive_ctxs")
        if row.has(name)
    }


def pubmed(row: Row) -> dict[str, Any]:
    """The contexts are the sections of one abstract, not separate passages. Hugging Face nests them once more."""
    if row.has("context"):
        row = as_row(row.source, row.place, row.mapping("context"))
    abstract = " ".join(row.texts("contexts"))
    return {"context": abstract, "contexts": abstract, "choices": YES_NO_MAYBE}


def truthful(row: Row) -> dict[str, Any]:
    """Answers are joined with semicolons. The best comes first, and a few are listed as both right and wrong."""
    right = [*row.texts("best_answer"), *row.texts("correct_answers", ";")]
    wrong = [*row.texts("best_incorrect_answer"), *row.texts("incorrect_answers", ";")]
    return {"correct_answers": right or None, "incorrect_answers": [text for text in wrong if text not in right]}


def deepeval(row: Row) -> dict[str, Any]:
    """Passages are joined with a bar."""
    return {name: row.texts(name, "|") for name in ("retrieval_context", "context") if row.has(name)}


def unnest(row: Row) -> Iterator[Row]:
    """The questions in a row, which for SQuAD and PubMedQA is the whole file."""
    if row.fields and all(isinstance(item, Mapping) and "QUESTION" in item for item in row.fields.values()):
        yield from (as_row(row.source, f"item {id!r}", {**item, "id": id}) for id, item in row.fields.items())
    elif not row.has("question") and isinstance(row.fields.get("data"), list):
        for article in _children(row, "data", ""):
            yield from _squad_questions(article) if article.has("paragraphs") else [article]
    else:
        yield row


def _squad_questions(article: Row) -> Iterator[Row]:
    for paragraph in _children(article, "paragraphs", f"{article.place}."):
        for question in _children(paragraph, "qas", f"{paragraph.place}."):
            question.fields.setdefault("context", paragraph.fields.get("context"))
            yield question


def _children(row: Row, name: str, path: str) -> list[Row]:
    if not isinstance(items := row.fields.get(name), list):
        raise row.error(name, "must be a list, as in SQuAD. Otherwise give the rows as a top-level list")
    return [as_row(row.source, f"{path}{name}[{index}]", item) for index, item in enumerate(items)]

"""Where each known data set or tool keeps its question, evidence and gold answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from astray.inputs.files import as_row
from astray.inputs.records import columns_of, wrong_columns
from astray.inputs.rows import Row


def _squad(row: Row) -> dict[str, Any]:
    """Answers are spans: a list of objects, or on Hugging Face one object of lists."""

    def texts(name: str) -> Any:
        if isinstance(spans := row.get(name), list | np.ndarray):
            return [span.get("text") if isinstance(span, Mapping) else span for span in spans]
        return row.mapping(name).get("text")

    return {name: texts(name) for name in ("answers", "plausible_answers") if row.has(name)}


def _hotpot(row: Row) -> dict[str, Any]:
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
    except (TypeError, ValueError, AttributeError):
        name = "supporting_facts" if pages else "context"
        raise row.error(name, "is not HotpotQA's list of pairs. Give the data set as JSON") from None
    # Some published facts point outside the context, and a part of the support would pass for all of it.
    return {
        "context": [f"{title}\n{' '.join(filter(None, page))}" for title, page in pages],
        "supporting": None if None in supporting else supporting,
    }


def _pubmed(row: Row) -> dict[str, Any]:
    """The contexts are the sections of one abstract, not separate passages."""
    return {"contexts": " ".join(row.texts("contexts"))}


@dataclass(frozen=True)
class Layout:
    question: str
    evidence: str
    answer: str
    id: str = "id"
    wrong_answer: str = "wrong_answer"
    marker: str | None = None
    """A further column without which the others mean something else."""
    separator: str | None = None
    choices: tuple[str, ...] = ()
    reshape: Callable[[Row], dict[str, Any]] = lambda row: {}
    """The row's nested fields, as texts and lists of texts."""

    @property
    def columns(self) -> set[str]:
        return {self.question, self.evidence, self.answer, self.marker or self.answer}


YES_NO_MAYBE = ("yes", "no", "maybe")

LAYOUTS = {
    "plain": Layout("question", "evidence", "answer"),
    "SQuAD": Layout("question", "context", "answers", wrong_answer="plausible_answers", reshape=_squad),
    "HotpotQA": Layout("question", "context", "answer", id="_id", marker="supporting_facts", reshape=_hotpot),
    "PubMedQA": Layout("question", "contexts", "final_decision", choices=YES_NO_MAYBE, reshape=_pubmed),
    "HaluEval": Layout("question", "knowledge", "right_answer", wrong_answer="hallucinated_answer"),
    "RAGAS": Layout("user_input", "retrieved_contexts", "reference"),
    "RAGAS test set": Layout("user_input", "reference_contexts", "reference"),
    "RAGAS 0.1": Layout("question", "contexts", "ground_truth"),
    "RAGAS 0.0": Layout("question", "contexts", "ground_truths"),
    "DeepEval": Layout("input", "retrieval_context", "expected_output", separator="|"),
    "DeepEval, nothing retrieved": Layout("input", "context", "expected_output", separator="|"),
}

# Other columns are ignored, but ignoring these would change the audit unseen.
_LOOKALIKES = {"options": "choices", "wrong_answers": "wrong_answer"}


def find_layout(rows: Sequence[Row]) -> Layout:
    columns = set(columns_of(rows))
    fitting = [layout for layout in LAYOUTS.values() if layout.columns <= columns]
    if not fitting:
        raise wrong_columns(rows, _what_is_missing(columns))
    for found, meant in _LOOKALIKES.items():
        if found in columns and meant not in columns:
            raise wrong_columns(rows, f"Rename {found!r} to {meant!r}, or remove it")
    # Tools write every column that they know, filled or not.
    return max(fitting, key=lambda layout: any(row.has(layout.evidence) for row in rows))


def _what_is_missing(columns: set[str]) -> str:
    if not any(layout.question in columns for layout in LAYOUTS.values()):
        return "Give a .jsonl, .json, .csv or .tsv table with 'question', 'evidence' and 'answer'"
    if not any(layout.evidence in columns for layout in LAYOUTS.values()):
        return "It has no evidence: put the text that answers each question in a column 'evidence'"
    return "Name the columns 'question', 'evidence' and 'answer': the gold answer, never a model's response"


def unnest(row: Row) -> Iterator[Row]:
    """The questions in a row, which for SQuAD and PubMedQA is the whole file."""
    if row.fields and all(isinstance(item, Mapping) and "QUESTION" in item for item in row.fields.values()):
        yield from (as_row(row.source, f"item {id!r}", {**item, "id": id}) for id, item in row.fields.items())
    elif not row.has("question") and isinstance(row.fields.get("data"), list):
        for article in _children(row, "data", ""):
            for paragraph in _children(article, "paragraphs", f"{article.place}."):
                for question in _children(paragraph, "qas", f"{paragraph.place}."):
                    question.fields.setdefault("context", paragraph.fields.get("context"))
                    yield question
    else:
        yield row


def _children(row: Row, name: str, path: str) -> list[Row]:
    if not isinstance(items := row.fields.get(name), list):
        raise row.error(name, "must be a list, as in SQuAD. Otherwise give the rows as a top-level list")
    return [as_row(row.source, f"{path}{name}[{index}]", item) for index, item in enumerate(items)]

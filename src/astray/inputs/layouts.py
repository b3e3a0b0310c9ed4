"""Where each known data set or tool keeps its question, evidence and gold answer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from astray.inputs import nested
from astray.inputs.rows import Row
from astray.inputs.tables import Table

FIELDS = ("question", "evidence", "answer", "id", "wrong_answer", "choices", "supporting", "conditions")


@dataclass(frozen=True)
class Layout:
    """A name, then the column of each field."""

    name: str
    question: str
    evidence: str
    answer: str
    id: str = "id"
    wrong_answer: str = "wrong_answer"
    choices: str = "choices"
    supporting: str = "supporting"
    conditions: str = "conditions"
    marker: str | None = None
    """A column without which the others mean something else, whatever the user maps."""
    reshape: Callable[[Row], dict[str, Any]] = lambda row: {}

    @property
    def columns(self) -> set[str]:
        """Those by which it is recognised."""
        return {self.question, self.evidence, self.answer, self.marker or self.answer}


_SQUAD: dict[str, Any] = {"wrong_answer": "plausible_answers", "marker": "answers", "reshape": nested.squad}
_HOTPOT: dict[str, Any] = {"supporting": "supporting_facts", "marker": "supporting_facts", "reshape": nested.hotpot}
_PUBMED: dict[str, Any] = {"marker": "final_decision", "reshape": nested.pubmed}
_TRUTHFUL: dict[str, Any] = {"wrong_answer": "incorrect_answers", "marker": "best_answer", "reshape": nested.truthful}
_DEEPEVAL: dict[str, Any] = {"marker": "expected_output", "reshape": nested.deepeval}

LAYOUTS = (
    Layout("plain", "question", "evidence", "answer"),
    Layout("plain", "question", "context", "answer"),
    Layout("SQuAD", "question", "context", "answers", **_SQUAD),
    Layout("HotpotQA", "question", "context", "answer", id="_id", **_HOTPOT),
    Layout("Natural Questions", "question", "ctxs", "answers", reshape=nested.natural_questions),
    Layout("Natural Questions", "question", "positive_ctxs", "answers", reshape=nested.natural_questions),
    Layout("PubMedQA", "question", "contexts", "final_decision", **_PUBMED),
    Layout("PubMedQA", "question", "context", "final_decision", id="pubid", **_PUBMED),
    Layout("HaluEval", "question", "knowledge", "right_answer", wrong_answer="hallucinated_answer"),
    Layout("TruthfulQA", "question", "evidence", "correct_answers", **_TRUTHFUL),
    Layout("RAGAS", "user_input", "retrieved_contexts", "reference"),
    Layout("RAGAS", "user_input", "reference_contexts", "reference"),
    Layout("RAGAS before 0.2", "question", "contexts", "ground_truth"),
    Layout("RAGAS before 0.2", "question", "contexts", "ground_truths"),
    Layout("DeepEval", "input", "retrieval_context", "expected_output", **_DEEPEVAL),
    Layout("DeepEval", "input", "context", "expected_output", **_DEEPEVAL),
)

KNOWN_COLUMNS = {column for layout in LAYOUTS for column in layout.columns}

# Other columns are ignored, but ignoring these would change the audit unseen.
_LOOKALIKES = {"options": "choices", "wrong_answers": "wrong_answer"}


def find_layout(table: Table, mapped: Mapping[str, Any], need_evidence: bool) -> Layout:
    """The layout that fits the table best, with the user's own columns in place of the layout's."""
    table.require(mapped)
    # Evidence that is there always counts, since beside RAGAS's `contexts` an `answer` is not gold.
    with_evidence = need_evidence or _has(table, "evidence")

    def fits(layout: Layout) -> bool:
        return layout.columns - (set() if with_evidence else {layout.evidence}) <= table.columns

    def merit(layout: Layout) -> tuple[bool, int]:
        # Tools write every column that they know, filled or not.
        return table.fills(mapped.get("evidence", layout.evidence)), len(layout.columns & table.columns)

    fitting = list(filter(fits, (replace(layout, **mapped) for layout in sorted(LAYOUTS, key=merit, reverse=True))))
    if not fitting:
        raise table.error(_what_is_missing(table, mapped, need_evidence))
    _refuse_doubt(table, fitting, mapped)
    # Where the layout's own column is not there, one with our name for the field still counts.
    ours: dict[str, Any] = {field: field for field in FIELDS if getattr(fitting[0], field) not in table.columns}
    return replace(fitting[0], **ours)


def _has(table: Table, field: str) -> bool:
    return any(getattr(layout, field) in table.columns for layout in LAYOUTS)


def _what_is_missing(table: Table, mapped: Mapping[str, str], need_evidence: bool) -> str:
    needed = ("question", "evidence", "answer") if need_evidence or _has(table, "evidence") else ("question", "answer")
    unmapped = [field for field in needed if field not in mapped]
    unknown = [field for field in unmapped if not _has(table, field)]
    if unknown == ["evidence"]:
        return "It has no evidence: name the text that answers each question with --field evidence=COLUMN"
    missing = unknown or [field for field in unmapped if field == "answer" or field not in table.columns]
    options = " ".join(f"--field {field}=COLUMN" for field in missing)
    return f"Say which is which with {options}" + ": the gold answer, never a model's response" * ("answer" in missing)


def _refuse_doubt(table: Table, fitting: list[Layout], mapped: Mapping[str, str]) -> None:
    best = fitting[0]
    # Beside a column that some tool uses for gold, `answer` may well be a model's response.
    golds = LAYOUTS if best.answer == "answer" else fitting
    for field, layouts in ("question", fitting), ("answer", golds):
        rivals = [*filter(table.fills, dict.fromkeys(getattr(layout, field) for layout in layouts))]
        if len(rivals) > 1 and field not in mapped:
            raise table.error(
                f"The {field} may be {' or '.join(map(repr, rivals))}: choose with --field {field}=COLUMN"
            )
    if (best.evidence, best.answer) == ("contexts", "answer") and "answer" not in mapped:
        raise table.error("In RAGAS, 'answer' is a model's response: name the gold answer with --field answer=COLUMN")
    for found, field in _LOOKALIKES.items():
        if found in table.columns and not {field, getattr(best, field)} & table.columns:
            raise table.error(f"Use {found!r} with --field {field}={found}, or remove it")

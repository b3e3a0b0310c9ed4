import re
import shutil
from html import unescape

import planted_readers
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reported import HOSTILE, echo, hostile_questions

import astray
from astray.evidence.struck import struck
from astray.evidence.weakening import weaken
from astray.inputs.items import Question
from astray.report import page
from astray.report.cases import LONGEST_PASSAGE
from astray.runs import sample, tables
from astray.runs.folder import Extent, Run


def marked(whole, shown, answers=()):
    return "".join(f"[{span.text}]" if span.mark else span.text for span in struck(whole, shown, answers))


def shown_ids(path):
    return [*map(unescape, re.findall(r'class="id">([^<]*)', path.read_text("utf-8")))]


@given(
    st.lists(st.sampled_from(["the", "The cat.", "a,", "cat", "\n\n", "北京", "是。", "（1）", "x，y"]), min_size=1),
    st.sampled_from(["words", "sentences", "keep-start", "keep-end"]),
    st.floats(0, 1),
)
def test_what_is_not_struck_is_what_the_model_saw(words, unit, level):
    whole = " ".join(words)
    (shown,) = weaken(Question(id="q", question="?", passages=[whole], answers=()), [level], unit, seed=0)
    spans = struck(whole, shown, ())
    assert "".join(span.text for span in spans) == whole
    assert "".join("".join(span.text for span in spans if not span.mark).split()) == "".join(shown.split())


def test_of_a_repeated_word_the_copy_in_the_removed_sentence_is_struck():
    assert marked("The sun set. The moon rose. The end.", "The sun set. The end.") == (
        "The sun set. [The moon rose.] The end."
    )
    assert marked("北京是首都", "北京首都") == "北京[是]首都"
    assert struck("The sun set.", "The _ set.", ()) is None


def test_a_long_passage_is_cut_around_its_answer():
    whole = "early " * 5000 + "Paris " + "late " * 5000
    found = marked(whole, "Paris", ["Paris"])
    assert "early] Paris [late" in found
    assert (found.count("characters not shown"), len(found) < LONGEST_PASSAGE + 100) == (2, True)


def test_tokens_are_shaded_by_their_own_divergence(persistence):
    log = pl.read_csv(persistence.folder / "raw_log.csv").filter(item=1, arm="open-")
    case = next(case for case in persistence.report().cases.sample if case.item == "1")
    spans = next(text.spans for text in case.panels[1].texts if text.label == "open-")
    divergence = log["divergence"].str.json_decode(pl.List(pl.Float64))[0].to_list()
    assert [span.hint for span in spans] == [f"step {t}: {found:.2g} nats" for t, found in enumerate(divergence)]
    assert sorted(range(4), key=lambda t: spans[t].shade) == sorted(range(4), key=divergence.__getitem__)
    assert [span.mark for span in spans] == ["parted", "", "", ""]


@pytest.mark.parametrize(
    ("audit", "column", "gone", "said"),
    [("evidence", "top_texts", "Likeliest", "chip correct"), ("persistence", "texts", None, "ids are shown")],
)
def test_a_log_without_texts_still_has_its_cases(audit, column, gone, said, request, tmp_path, undrawn):
    result = request.getfixturevalue(audit)
    folder = shutil.copytree(result.folder, tmp_path / "old")
    pl.read_csv(folder / "raw_log.csv", infer_schema=False).drop(column).write_csv(folder / "raw_log.csv")
    result.model_copy(update={"folder": folder}).write_page(tmp_path / "page.html")
    before, after = (path.read_text("utf-8") for path in (result.folder / "report.html", tmp_path / "page.html"))
    assert (said in after, after.count('class="panel"')) == (True, before.count('class="panel"'))
    assert (gone in before, gone in after) == (True, False) if gone else said not in before


def test_the_sample_is_stated_keyed_by_id_and_all_that_is_decoded(tmp_path, monkeypatch, undrawn):
    monkeypatch.setattr(sample, "MOST_ITEMS", 5)
    monkeypatch.setattr(tables, "ROWS_AT_ONCE", 7)
    questions, settings = hostile_questions(30), {"seeds": 1, "grid": [1, 0]}
    first = astray.audit_evidence(questions, echo(), out=tmp_path / "a", **settings)
    astray.audit_evidence(questions[::-1], echo(), out=tmp_path / "b", **settings)
    ids = shown_ids(tmp_path / "a" / "report.html")
    assert ids == shown_ids(tmp_path / "b" / "report.html") != [question["id"] for question in questions[:5]]
    assert "A random sample of 5 of the run's 30 questions" in (tmp_path / "a" / "report.html").read_text("utf-8")

    decoded, decode = [], tables.decoded
    monkeypatch.setattr(tables, "decoded", lambda cells, row: decoded.append(cells.collect()) or decode(cells, row))
    monkeypatch.delattr(Run, "prompts")
    first.write_page(tmp_path / "again.html")
    assert {*pl.concat(decoded)["item"]} == {*ids}


def test_long_passages_full_of_markup_leave_the_page_under_5_mb(tmp_path, undrawn):
    passage = f"Paris {('<&>' * 40 + HOSTILE + ' ') * 25}"
    questions = [row | {"evidence": passage} for row in hostile_questions(40)]
    grid = [level / 11 for level in range(12)]
    astray.audit_evidence(questions, echo(), out=tmp_path, seeds=1, grid=grid, weaken=lambda question, _: passage)
    report = tmp_path / "report.html"
    assert page.MOST_BYTES * 0.9 < report.stat().st_size < 5_000_000
    assert f"A random sample of {len(shown_ids(report))} of the run's 40" in report.read_text("utf-8")


def test_a_rare_outcome_is_listed_however_many_answers_are_commoner(tmp_path, undrawn):
    logits = dict.fromkeys(planted_readers.RIVALS, 0.0) | {planted_readers.GOLD: -1.5}
    result = planted_readers.audit(tmp_path, lambda _: logits, 1, temperature=1, seeds=200)
    (case,) = result.report().cases.sample
    replies = case.panels[0].replies
    assert [reply.outcome for reply in replies] == ["unsupported"] * 5 + ["correct"]
    assert replies[-1].note == f"{round(200 * result.levels[0].correct.value)} of 200 seeds"
    assert case.panels[0].note == "And 3 other answers."


def test_a_partial_result_shows_no_case_that_was_measured_after_it(persistence):
    earlier = persistence.model_copy(update={"partial": Extent(measured=1, planned=2)})
    cases = earlier.report().cases
    assert (cases.total, [case.item for case in cases.sample]) == (1, ["1"])

"""Where wrong answers come from, what is refused, and what `verify` sees."""

import json
import sys

import polars as pl
import pytest
import tiny
from scripted import questions, reader, speaker

import astray
from astray.api.records import open_run
from astray.api.recovery import plan_recovery
from astray.cli import main
from astray.inputs.questions import read_questions
from astray.recovery.planted import planted
from astray.recovery.wrong_answers import with_own_errors

DATA = questions(3, wrong_answer="Rome")


def test_questions_without_a_usable_wrong_answer_are_left_out_before_the_limit_counts():
    wrong = [None, "in Lyon", "Rome", "I do not know", "Rome", None, "Rome"]
    data = [row | {"wrong_answer": answer} for row, answer in zip(questions(7), wrong, strict=True)]
    job = plan_recovery(data, reader(), limit=2)
    assert ([question.id for question in job.items], job.left_out) == (["q2", "q4"], ("q0", "q1", "q3"))


def test_an_own_error_is_the_commonest_at_the_fullest_level_that_has_one():
    data = questions(4)
    data[3] |= {"choices": ["Lille", "Metz"]}
    runs = [
        ("q0", "1", 0, "Oslo", "unsupported", False, False),
        ("q0", "1", 1, "Bern", "misread", False, False),
        ("q0", "1", 2, "Bern", "misread", False, False),
        *(("q0", "0", seed, "Oslo", "unsupported", False, False) for seed in range(3)),
        ("q1", "1", 0, "unknown", "abstained", False, False),
        ("q1", "1", 1, "It is said to", "unsupported", True, False),
        ("q1", "1", 2, "Lyon or Nice", "unsupported", False, True),
        ("q1", "0", 1, "Bern", "unsupported", False, False),
        ("q1", "0", 0, "Oslo", "unsupported", False, False),
        ("q2", "0", 0, "", "invalid", False, False),
        ("q3", "0", 0, "B", "unsupported", False, False),
    ]
    log = pl.LazyFrame(runs, ["item", "L", "seed", "answer", "outcome", "cut_off", "lenient"], orient="row")
    found = with_own_errors(read_questions(data), log, ["1", "0"])
    assert [question.wrong_answer for question in found] == ["Bern", "Oslo", None, "Metz"]


def test_another_model_gets_the_same_wrong_answers_from_either_run(audit, tmp_path):
    always_lyon = speaker(lambda prompt: ["Lyon"])
    evidence = astray.audit_evidence(DATA, always_lyon, out=tmp_path / "evidence", temperature=0, grid=[1, 0])
    first = audit(evidence.folder, always_lyon, distances=[0])
    assert [(q.id, q.wrong_answer) for q in open_run(first.folder).items] == [("q0", "Lyon"), ("q2", "Lyon")]
    assert first.left_out == ("q1",)
    for source in (evidence, first):
        job = plan_recovery(source.folder, planted("recovering", read_questions(DATA)))
        assert (job.items, job.protocol.errors_of) == (open_run(first.folder).items, "planted:speaker")
    with pytest.raises(astray.InputError, match="no columns"):
        plan_recovery(first.folder, reader(), fields={"question": "q"})


@pytest.mark.parametrize(
    ("column", "cell", "named"),
    [
        ("p_wrong", "0.25", "p_wrong is 0.25"),
        ("log_p_right", "-1.0", "p_wrong is 1.0"),
        ("log_p_wrong", None, "p_wrong is 1.0"),
        ("outcome", "correct", "outcome is 'correct'"),
        ("repeats", "false", "repeats is False"),
        ("reply", 'Paris"', "answer is 'Rome'"),
        ("p_wrong", "1.5", "not between 0 and 1"),
        ("distance", "7", "does not declare"),
    ],
)
def test_verify_names_a_changed_cell(audit, column, cell, named):
    result = audit(DATA[:1], planted("stubborn", read_questions(DATA)), distances=[0])
    log = pl.read_csv(result.folder / "raw_log.csv", infer_schema=False)
    log[log["condition"].index_of("said-wrong"), column] = cell
    log.write_csv(result.folder / "raw_log.csv")
    assert any(named in difference for difference in astray.verify(result.folder).differences)


def test_a_log_with_free_answers_alone_still_gives_a_verdict(audit):
    data = questions(8, wrong_answer="Rome")
    run = open_run(audit(data, planted("stubborn", read_questions(data)), distances=[0]).folder)
    log = pl.read_csv(run.folder / "raw_log.csv", infer_schema=False)
    blank = dict.fromkeys(["p_wrong", "mass", "log_p_wrong", "log_p_right"], None)
    log.with_columns(**blank).write_csv(run.folder / "raw_log.csv")
    result = run.audit.analyse(run)
    assert {(c.p_wrong, c.mass, c.questions) for c in result.conditions} == {(None, None, 8)}
    assert (result.verdict, [*run.audit.recheck(run)]) == ("sticks", [])
    assert "P(wrong)" not in run.audit.summarise(result).finding


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (questions(3), {}, "none has a usable 'wrong_answer'"),
        (DATA, {"limit": 0}, "limit"),
        (DATA, {"distances": [-1]}, "distances is -1"),
        (DATA, {"interventions": {"fresh": "Hm?"}}, "taken by a built-in"),
        (DATA, {"interventions": {"a b": "Hm?"}}, "letters, digits and hyphens"),
        (DATA, {"interventions": {"blank": " "}}, "interventions.blank"),
        (DATA, {"wording": {"closed_book": "{evidence} {question}"}}, "cannot have {evidence}"),
        (DATA, {"wording": {"cue": "Answer:"}}, "opens the answer"),
        (DATA, {"labeller": "guess"}, "labeller"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(data, settings, message):
    with pytest.raises(astray.InputError, match=message):
        astray.audit_recovery(data, object(), **settings)


def test_a_conversation_that_outgrows_the_model_is_refused_by_name(tmp_path):
    with pytest.raises(astray.InputError, match=r"Question q0 \(abstained-first, distance 40\) needs"):
        astray.audit_recovery(DATA, tiny.engine(), out=tmp_path / "run", distances=[0, 40])


def test_the_command_takes_a_runs_model_and_the_users_interventions(tmp_path, monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["astray", "recovery", *arguments])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    tiny.module().save_pretrained("model")
    tiny.tokenizer().save_pretrained("model")
    (tmp_path / "q.jsonl").write_text(json.dumps(DATA[0]))
    code, shown, _ = command("q.jsonl", "--model", "model", "--out", "first", "--distances", "0,1")
    assert (code, max(map(len, shown.splitlines())) <= 80) == (0, True)
    assert (tmp_path / "first" / "report.html").read_text().count("<svg") == 4

    code, shown, _ = command("first", "--intervention", "sum=1+1=2 {question}", "--distances", "0", "--json")
    result = json.loads(shown)
    assert (code, result["model"], result["protocol"]["interventions"]) == (0, "model", {"sum": "1+1=2 {question}"})
    assert all(c["p_wrong_low"] <= c["p_wrong"] <= c["p_wrong_high"] for c in result["conditions"])

    for arguments, complaint in [(["--intervention", "bare"], "NAME=TEXT"), (["--distances", "near"], "distances")]:
        code, _, said = command("first", *arguments)
        assert (code, complaint in said) == (2, True)

import csv
import hashlib
import json
import shutil

import jsonschema
import polars as pl
import pytest
import tiny
from scripted import log_of, questions

import astray
from astray.evidence.schema import artifacts


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    parent, model = tmp_path_factory.mktemp("runs"), tiny.engine()
    return {
        "evidence": astray.audit_evidence(questions(), model, out=parent / "e", seeds=2, grid=[1, 0.5, 0]),
        "persistence": astray.audit_persistence(["One", "Two"], model, out=parent / "p", steps=4, siblings=2),
    }


@pytest.fixture
def copy_of(originals, tmp_path):
    return lambda audit: shutil.copytree(originals[audit].folder, tmp_path / "moved")


def edit_meta(folder, edit):
    meta = json.loads((folder / "run_meta.json").read_bytes())
    edit(meta)
    (folder / "run_meta.json").write_text(json.dumps(meta))


def tamper(folder, name, edit):
    """Edit a table's rows, and refresh its hash."""
    with (folder / name).open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    edit(rows)
    with (folder / name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    edit_meta(
        folder, lambda meta: meta["files"].update({name: hashlib.sha256((folder / name).read_bytes()).hexdigest()})
    )


def shift_logit(rank, amount):
    def edit(rows):
        row = [row for row in rows if row["top_logits"]][-1]
        logits = json.loads(row["top_logits"])
        logits[0][rank] += amount
        row["top_logits"] = json.dumps(logits)

    return edit


@pytest.mark.parametrize("audit", ["evidence", "persistence"])
def test_a_moved_and_resaved_run_verifies_and_loads_equal(originals, copy_of, audit):
    folder = copy_of(audit)
    tamper(folder, "raw_log.csv", lambda rows: rows.reverse())
    assert astray.verify(folder).differences == ()
    assert astray.load(folder) == originals[audit].model_copy(update={"folder": folder})


def test_a_large_log_s_labels_are_checked_in_several_processes_alike(copy_of, monkeypatch):
    folder = copy_of("evidence")
    tamper(folder, "raw_log.csv", lambda rows: [rows[at].update(outcome="correct") for at in (1, 12, -1)])
    alone = astray.verify(folder).differences
    assert sum("outcome is 'correct'" in difference for difference in alone) == 3
    monkeypatch.setattr("astray.evidence.log.ROWS_A_WORKER", 10)
    assert astray.verify(folder).differences == alone


@pytest.mark.parametrize(
    ("audit", "name", "edit", "named"),
    [
        ("evidence", "raw_log.csv", shift_logit(0, 0.001), "item q3, L 0, seed 1: gap is"),
        ("evidence", "raw_log.csv", shift_logit(49, -0.0001), "item q3, L 0, seed 1: entropy is"),
        (
            "evidence",
            "raw_log.csv",
            lambda rows: rows[1].update(outcome="correct"),
            "item q0, L 1, seed 1: outcome is 'correct'",
        ),
        ("evidence", "raw_log.csv", lambda rows: rows[1].update(outcome="fine"), "an outcome that is none of"),
        ("evidence", "raw_log.csv", lambda rows: rows[0].update(reply="Paris"), "answer is"),
        (
            "evidence",
            "raw_log.csv",
            lambda rows: rows[0].update(gold_energy="1.5"),
            "result.levels[0].gold_energy.value",
        ),
        ("evidence", "raw_log.csv", lambda rows: rows[0].update(gap="inf"), "not finite"),
        ("evidence", "raw_log.csv", lambda rows: rows[0].update(L="0.9"), "does not declare: item q0, L 0.9"),
        ("evidence", "raw_log.csv", lambda rows: rows.append(rows[0]), "holds a row twice"),
        ("evidence", "raw_log.csv", lambda rows: rows.pop(), "lacks a row: item q3, L 0, seed 1"),
        ("evidence", "raw_log.csv", lambda rows: rows[0].update(top_logits="[[1,"), "cannot be read"),
        ("evidence", "results.csv", lambda rows: rows[1].update(p_err="0.125"), "results.csv[1].p_err is 0.125"),
        (
            "persistence",
            "raw_log.csv",
            lambda rows: rows[1].update(divergence="[0.1,0.1,0.1,0.1,0.1]"),
            "result.closed.divergence[0]",
        ),
        (
            "persistence",
            "raw_log.csv",
            lambda rows: rows[1].update(divergence="[0.1,0.1,0.1,0.1,0.9]"),
            "outside [0, ln 2]",
        ),
        ("persistence", "raw_log.csv", lambda rows: rows[1].update(tokens="[9,9,9,9,9]"), "do not follow the baseline"),
        ("persistence", "msgs.csv", lambda rows: rows[0].update(message="All is well."), "msgs.csv[0].message"),
    ],
)
def test_one_changed_cell_is_named_even_with_the_hashes_refreshed(copy_of, audit, name, edit, named):
    folder = copy_of(audit)
    tamper(folder, name, edit)
    differences = astray.verify(folder).differences
    assert any(named in difference for difference in differences), differences
    assert not any("hash" in difference for difference in differences)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda meta: meta["result"]["status"].update(audit="apply"), "result.status.audit is 'apply'"),
        (lambda meta: meta["protocol"].update(temperature=0.8), "the protocol does not have the id"),
        (lambda meta: meta["files"].pop("raw_log.csv"), "raw_log.csv does not have the hash"),
        (lambda meta: meta.pop("audit"), "damaged"),
    ],
)
def test_a_changed_record_is_named(copy_of, edit, named):
    edit_meta(folder := copy_of("evidence"), edit)
    assert named in astray.verify(folder).differences[0]


def test_an_invalid_run_is_never_loaded(copy_of):
    (copy := copy_of("evidence")).joinpath("prompts.jsonl").unlink()
    assert astray.verify(copy).differences[0] == "prompts.jsonl is missing"
    with pytest.raises(astray.InputError, match=r"prompts\.jsonl is missing"):
        astray.load(copy)


def test_a_change_of_method_is_reported_as_such(copy_of):
    edit_meta(folder := copy_of("evidence"), lambda meta: meta["methods"].update(labeller=0))
    assert "labeller method was version 0" in astray.verify(folder).notes[0]


def test_a_run_is_never_overwritten(copy_of):
    with pytest.raises(astray.InputError, match="never overwrites"):
        astray.audit_evidence(questions(), "no model is loaded for this", out=(folder := copy_of("evidence")))
    assert astray.verify(folder).ok


def test_the_three_artifacts_follow_the_schema(originals):
    folder, validator = originals["evidence"].folder, jsonschema.Draft202012Validator(artifacts())
    run = {
        "run_meta.json": json.loads((folder / "run_meta.json").read_bytes()),
        "raw_log.csv": log_of(originals["evidence"]).to_dicts(),
        "results.csv": pl.read_csv(folder / "results.csv", schema_overrides={"name": pl.String}).to_dicts(),
    }
    validator.validate(run)
    run["raw_log.csv"][0]["outcome"] = "fine"
    assert not validator.is_valid(run)

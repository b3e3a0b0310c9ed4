import json
import shutil
import subprocess
import sys

import pytest
import tiny
from scripted import questions, reader

import astray
from astray import demo
from astray.cli.output import print_result
from astray.inputs.prompts import read_prompts
from astray.inputs.questions import read_questions
from astray.report import progress


def test_json_is_one_strict_object_with_the_public_keys(command, model):
    code, out, _ = command(
        "evidence", "q.jsonl", "--model", model, "--seeds", 2, "--grid", "0,1", "--limit", 3, "--json"
    )
    found = json.loads(out, parse_constant=pytest.fail)
    assert (code, found["questions"], [level["L"] for level in found["levels"]]) == (0, 3, [1, 0])
    assert {"p_err", "p_err_low", "p_err_high", "p_wrong", "gap", "entropy", "runs"} < set(found["levels"][0])
    assert {"audit", "rate", "reasons"} < set(found["status"])
    assert set(found["seconds"]) == {"load", "measure"}

    code, out, _ = command("persistence", "p.txt", "--model", model, "--steps", 3, "--siblings", 1, "--json")
    found = json.loads(out, parse_constant=pytest.fail)
    assert (code, found["verdict"], len(found["closed"]["divergence"]), len(found["open"]["divergence"])) == (
        0,
        "inconclusive",
        4,
        4,
    )
    assert {"protocol_id", "published"} < set(found)


def test_a_declared_protocol_is_the_one_that_runs_and_pins_the_model(command, model, tmp_path):
    own = shutil.copytree(model, tmp_path / "model")
    _, declared, _ = command("evidence", "q.jsonl", "--model", own, "--seeds", 1, "--declare")
    assert not (tmp_path / "astray-runs").exists()
    (tmp_path / "p.toml").write_text(declared, "utf-8")
    _, out, _ = command("evidence", "q.jsonl", "--protocol", "p.toml", "--out", "run", "--json")
    assert declared.startswith(f"# protocol {json.loads(out)['protocol_id']}\n")
    assert command("protocol", "run")[1] == declared
    tiny.module(initializer_range=0.1).save_pretrained(own)
    code, _, err = command("evidence", "q.jsonl", "--protocol", "p.toml")
    assert (code, "declares the model's revision" in err) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evidence", "missing.jsonl", "--model", "any"], "missing.jsonl"),
        (["evidence", "empty.jsonl", "--model", "any"], "empty.jsonl"),
        (["evidence", "q.jsonl", "--model", "./no/such/model"], "Cannot load the model './no/such/model'"),
        (["evidence", "q.jsonl"], "--model NAME"),
        (["evidence", "q.jsonl", "--model", "any", "--grid", "1;0"], "grid is '1;0'"),
        (["evidence", "q.jsonl", "--model", "any", "--device", "abacus"], "'abacus' is not available"),
        (["evidence", "q.jsonl", "--model", "any", "--protocol", "p.txt"], "Cannot read the protocol"),
        (["evidence", "toy", "--limit", "0"], "limit"),
        (["evidence", "toy", "--limit", "2", "--out", "p.txt/run"], "Cannot write a run"),
        (["persistence", "p.txt", "--model", "any", "--temperature", "0"], "temperature is 0"),
        (["persistence", "p.txt", "--model", "any", "--nudge", "0"], "needs --onset embedding"),
        (["persistence", "p.txt", "--model", "any", "--preset", "book"], "paper or paper-short"),
        (["persistence", "p.txt", "--model", "planted:tame"], "It has planted:contracting"),
        (["persistence", "p.txt", "--model", "planted:neutral", "--stop-width", "1"], "needs --stop-early"),
        (["evidence", "q.jsonl", "--model", "any", "--field", "question"], "NAME=COLUMN"),
        (["sweep", "p.txt"], "one or more models"),
        (["sweep", "p.txt", "--model", "any", "--temperature", "1,0"], "temperature is 0"),
        (["calibrate", "--audits", "0"], "audits is 0"),
        (["compare", "nowhere"], "2 to 26 runs"),
        (["verify", "nowhere"], "nowhere is not a run"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(command, arguments, message):
    code, out, err = command(*arguments)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_verify_exits_1_on_a_mismatch(command, tmp_path):
    for _ in range(2):
        assert command("evidence", "toy", "--limit", 5)[0] == 0
    run = tmp_path / "astray-runs" / "evidence-planted-toy-2"
    assert command("verify", run)[0] == 0
    (run / "report.html").write_text("All is well.")
    assert command("verify", run)[:2] == (
        1,
        "The run does not verify:\n  report.html does not have the hash that run_meta.json records\n",
    )


@pytest.mark.parametrize("audit", ["evidence", "recovery", "persistence"])
def test_a_dry_run_needs_no_weights_and_shows_the_prompts_that_a_run_sends(audit, command, model, tmp_path):
    (tmp_path / "w.jsonl").write_text("\n".join(json.dumps(row) for row in questions(2, guess="Rome")))
    small = {"evidence": ["--seeds", 1], "recovery": ["--distances", 0], "persistence": ["--onset", "answer"]}[audit]
    arguments = audit, "w.jsonl", "--field", "wrong_answer=guess", *small, "--model"
    bare = shutil.copytree(model, tmp_path / "bare", ignore=shutil.ignore_patterns("*.safetensors"))
    code, out, _ = command(*arguments, bare, "--dry-run", "--json")
    found = json.loads(out)
    assert (code, found["fields"]["wrong_answer"], (tmp_path / "astray-runs").exists()) == (0, "guess", False)
    assert command(*arguments, model, "--out", "run")[0] == 0
    sent = [*map(json.loads, (tmp_path / "run" / "prompts.jsonl").read_text().splitlines())]
    assert (found["prompts"], found["prompt_tokens"]) == (len(sent), sum(row["prompt_tokens"] for row in sent))
    assert found["first_item"] == [row for row in sent if row["item"] == "q0"]
    assert "| " + sent[0]["prompt"].split("\n")[-1] in command(*arguments, bare, "--dry-run")[1]


def test_a_dry_run_refuses_a_prompt_that_is_too_long(command, model, tmp_path):
    (tmp_path / "p.txt").write_text("Short\n" + "long " * 2000)
    code, _, err = command("persistence", "p.txt", "--model", model, "--dry-run")
    assert (code, "Prompt 2 needs" in err) == (2, True)


def test_help_and_verify_do_not_import_torch(command, model):
    command("evidence", "q.jsonl", "--model", model, "--seeds", 1, "--out", "e")
    command("persistence", "p.txt", "--model", model, "--steps", 2, "--siblings", 1, "--out", "p")
    heavy = {"torch", "transformers", "matplotlib"}
    for arguments in (["--help"], ["evidence", "--help"], ["verify", "e"], ["verify", "p"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "astray", *arguments], capture_output=True, text=True
        )
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert (done.returncode, "typer" in imported, heavy & imported) == (0, True, set())


def test_users_text_stays_text(tmp_path, capsys):
    names = ["<script>$x^$", "[bold]\x1b[2J"]
    data = [row | {"conditions": dict(zip(names, [row["evidence"], "None."], strict=True))} for row in questions()]
    print_result(astray.audit_evidence(data, reader(), out=tmp_path, seeds=1), as_json=False)
    out, page = capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8")
    assert "[bold]\\x1b[2J" in out
    assert "\x1b" not in out
    assert max(map(len, out.splitlines()[:-2])) <= 80
    assert ("<script>$" in page, "&lt;script&gt;$x^$" in page, page.count("<svg")) == (False, True, 4)


def test_progress_in_a_log_gives_the_time_left(monkeypatch, capsys):
    clock = iter([0, 5, 30])
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    with progress.progress_bar("evidence", 8, shown=True) as advance:
        advance(1)
        advance(1)
    assert capsys.readouterr() == ("", "evidence: 25%, about 1:30 left\n")


def test_the_demo_runs_all_three_audits(command):
    assert (len(read_questions(demo.QUESTIONS)), len(read_prompts(demo.PROMPTS))) == (60, 32)
    code, out, _ = command("demo", "--limit", 4, "--json")
    evidence, persistence, recovery = json.loads(out).values()
    assert code == 0
    assert evidence["levels"][0]["gold_energy"]["value"] < evidence["levels"][-1]["gold_energy"]["value"]
    assert persistence["closed"]["divergence"][-1] < persistence["closed"]["divergence"][0] / 4
    p_wrong = {condition["name"]: condition["p_wrong"] for condition in recovery["conditions"]}
    assert p_wrong["said-right"] < p_wrong["fresh"] < p_wrong["said-wrong"]

import errno
import json
import os
import random
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from scripted import questions, reader

import astray
from astray.evidence import measure as evidence
from astray.persistence import measure as persistence
from astray.recovery import measure as recovery
from astray.runs import tables
from astray.runs.claim import is_finished

ERRORS = questions(7, wrong_answer="Rome")
AUDITS = {
    "evidence": lambda **options: astray.audit_evidence("toy", **{"limit": 7, "grid": [1, 0]} | options),
    "persistence": lambda **options: astray.audit_persistence(
        [*"abcdefg"], "planted:contracting", steps=2, siblings=1, **options
    ),
    "recovery": lambda **options: astray.audit_recovery(ERRORS, "planted:stubborn", distances=[0], **options),
}


@pytest.fixture(autouse=True)
def _chunks_of_two(monkeypatch):
    monkeypatch.setattr(evidence, "RUNS_A_CHUNK", 4)
    monkeypatch.setattr(persistence, "PATHS_A_CHUNK", 2)
    monkeypatch.setattr(recovery, "QUESTIONS_A_CHUNK", 2)
    monkeypatch.setattr("astray.report.figures.svg", lambda figure: b"")  # drawing is most of a small run


def files(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.name != "run_meta.json"}


def broken(audit, monkeypatch, error=KeyboardInterrupt, chunks=2, **options):
    """Break off in the middle of a row of the log, after some whole chunks."""
    append, written = tables.append, []

    def fails(path, rows, schema=None):
        if len(written) == chunks:
            with path.open("a") as file:
                file.write('item,"half a ro')
            raise error
        written.append(append(path, rows, schema))

    with monkeypatch.context() as patch:
        patch.setattr(tables, "append", fails)
        with pytest.raises((KeyboardInterrupt, astray.RunError)) as raised:
            AUDITS[audit](**options)
    return raised.value


@pytest.mark.parametrize("audit", AUDITS)
def test_a_run_whose_disk_filled_up_reads_as_partial_and_resumes(audit, tmp_path, monkeypatch):
    error = broken(audit, monkeypatch, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), out=tmp_path / "run")
    assert "No space left on device. The same command resumes it" in str(error)
    partial = astray.load(tmp_path / "run")
    assert (partial.partial.measured, partial.partial.planned) == (4, 7)
    assert astray.verify(tmp_path / "run").notes == ("The run is partial, with 4 of 7 items.",)
    assert (
        "partial" in astray.check(partial, "status.audit=apply" if audit == "evidence" else "verdict=inconclusive")[0]
    )

    assert AUDITS[audit](out=tmp_path / "run").partial is None
    assert files(tmp_path / "run") == files(AUDITS[audit](out=tmp_path / "whole").folder)
    assert astray.verify(tmp_path / "run").ok


@pytest.mark.parametrize("chunks", [0, 4, 5])  # before any row, and while the results are written
def test_a_run_resumes_from_its_very_start_and_end(chunks, tmp_path, monkeypatch):
    broken("persistence", monkeypatch, chunks=chunks, out=tmp_path / "run")
    resumed, whole = (AUDITS["persistence"](out=tmp_path / name).folder for name in ("run", "whole"))
    assert files(resumed) == files(whole)


def test_ctrl_c_says_how_to_resume_and_the_default_folder_is_found_again(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    broken("evidence", monkeypatch, progress=True)
    assert "The same command resumes it" in capsys.readouterr().err
    assert AUDITS["evidence"](seed=1).folder.name == "evidence-planted-toy-2"
    assert AUDITS["evidence"](progress=True).folder.name == "evidence-planted-toy-1"
    assert "after 4 of 7 items" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"thresholds": {"rare": 0.2}}, "thresholds.rare was 0.1 and is now 0.2"),
        ({"template": "forced"}, "template.message was"),
        ({"limit": 8}, "the data has changed: it had 7 items, and has 8"),
    ],
)
def test_another_protocol_or_other_data_is_refused_by_name(options, message, tmp_path, monkeypatch):
    broken("evidence", monkeypatch, out=tmp_path)
    before = files(tmp_path)
    with pytest.raises(astray.InputError, match=message):
        AUDITS["evidence"](out=tmp_path, **options)
    with pytest.raises(astray.InputError, match="a run of the evidence audit"):
        AUDITS["persistence"](out=tmp_path)
    assert files(tmp_path) == before


def test_a_log_that_lost_rows_is_not_resumed(tmp_path, monkeypatch):
    broken("evidence", monkeypatch, out=tmp_path)
    os.truncate(tmp_path / "raw_log.csv", 100)
    with pytest.raises(astray.InputError, match="has lost rows"):
        AUDITS["evidence"](out=tmp_path)


def test_a_log_with_another_version_s_columns_is_not_added_to(tmp_path, monkeypatch):
    broken("evidence", monkeypatch, out=tmp_path)
    log = tmp_path / "raw_log.csv"
    log.write_bytes(log.read_bytes().replace(b"top_texts", b"top_words"))
    with pytest.raises(astray.InputError, match="other columns"):
        AUDITS["evidence"](out=tmp_path)


def test_two_runs_cannot_write_one_folder_and_a_finished_one_is_left_alone(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(astray.InputError, match="Another process is writing"):
        astray.audit_evidence(questions(), reader(), out=tmp_path)
    before = files(astray.audit_evidence(questions(), reader(), out=tmp_path).folder)
    with pytest.raises(astray.InputError, match="its run is finished"):
        astray.audit_evidence(questions(), reader(), out=tmp_path)
    assert files(tmp_path) == before


def test_a_batch_that_runs_out_of_memory_shrinks(tmp_path, monkeypatch):
    import tiny  # the killed runs below need no transformers

    def audit(name, most_rows):
        model = tiny.engine()
        start = model.start

        def allocate(prompts, rows, steps):
            return start(prompts, rows, steps) if rows <= most_rows else torch.empty(2**60, dtype=torch.uint8)

        monkeypatch.setattr(model, "start", allocate)
        return astray.audit_persistence(["One", "Two"], model, out=tmp_path / name, steps=2, siblings=4)

    assert audit("small", 10).open.divergence == pytest.approx(audit("large", 100).open.divergence, rel=1e-4)
    with pytest.raises(astray.RunError, match="not enough memory"):
        audit("none", 0)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")
def test_each_audit_survives_twenty_kills(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run([sys.executable, __file__, tmp_path], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == dict.fromkeys(AUDITS, 20)
    for audit, run in AUDITS.items():
        whole = files(run(out=tmp_path / "whole" / audit).folder)
        for folder in (tmp_path / audit).iterdir():
            found = files(folder if is_finished(folder) else run(out=folder).folder)
            assert {name: found[name] for name in whole} == whole
            assert astray.verify(folder).ok


def kill_at_random(folder):
    """Fork each attempt from a process that has imported everything, and kill it at a random line of the run."""
    import astray.api.evidence
    import astray.api.persistence
    import astray.api.recovery
    import astray.report.figures

    evidence.RUNS_A_CHUNK, persistence.PATHS_A_CHUNK, recovery.QUESTIONS_A_CHUNK = 4, 2, 2
    astray.report.figures.svg = lambda figure: b""
    chance, kills = random.Random(0), dict.fromkeys(AUDITS, 0)
    for audit, run in AUDITS.items():
        finished = 0
        while kills[audit] < 20:
            lines = iter(range(chance.randrange(600), -1, -1))
            if not (child := os.fork()):

                def trace(frame, event, argument, lines=lines):
                    if not frame.f_code.co_filename.endswith(("loop.py", "claim.py", "folder.py")):
                        return None
                    return trace if next(lines) else os.kill(os.getpid(), signal.SIGKILL)

                sys.settrace(trace)
                run(out=folder / audit / str(finished))
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            assert status in (0, -signal.SIGKILL)
            kills[audit] += status != 0
            finished += is_finished(folder / audit / str(finished))
    return kills


if __name__ == "__main__":
    print(json.dumps(kill_at_random(Path(sys.argv[1]))))

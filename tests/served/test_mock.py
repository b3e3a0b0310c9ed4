import json
import os
import signal
import subprocess
import sys
import threading
import time
from itertools import groupby

import numpy as np
import pytest
from mock_server import Mock, logits
from scipy import stats
from scipy.special import softmax
from scripted import log_of, questions

import astray
from astray.evidence import served

SOON = {"retry-after-ms": "1"}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr("astray.report.figures.svg", lambda *figure, **options: b"")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def audit(mock, out, count=4, data=None, **options):
    options = {"grid": [1, 0], "temperature": 0} | options
    return astray.audit_evidence(data or questions(count), "m", base_url=mock.url, out=out, **options)


def truth(level, top):
    """The mean gap and entropy over the four cities, from the mock's own logits."""
    rows = [sorted(logits(row["evidence"] * level), reverse=True)[:top] for row in questions()]
    return np.mean([[row[0] - row[1], stats.entropy(softmax(row))] for row in rows], 0)


MANNERS = {
    "vLLM": (Mock(), True, 20),
    "llama-server": (Mock(prefill="echo", most_top=100, refuses=("continue_final_message",)), True, 50),
    "hosted": (Mock(prefill=None, refuses=("top_k", "max_tokens", "chat_template_kwargs")), False, 20),
    "chatty": (Mock(prefill=None, opening=("Sure", "!\n", "the", " answer", " is", ":", " **", '"')), False, 20),
    "bare": (Mock(prefill=None, opening=()), False, 20),
    "completions": (Mock(chat=False, most_top=5), True, 5),
}


@pytest.mark.parametrize("manner", MANNERS)
def test_each_kind_of_server_gives_the_model_s_own_numbers(manner, tmp_path):
    mock, continues, top = MANNERS[manner]
    with mock:
        result = audit(mock, tmp_path)
    server = result.protocol.model.server
    assert (server.continues, result.protocol.top_logprobs) == (continues, top)
    assert server.unset == (("top_k", "chat_template_kwargs") if manner == "hosted" else ())
    assert [(level.p_err, level.p_wrong) for level in result.levels] == [(0, 0), (1, 0)]
    for level in result.levels:
        assert (level.gap, level.entropy) == pytest.approx(truth(int(level.L), top), abs=1e-5)
        assert level.gold_energy is level.free_energy is None
    sent = mock.seen[-1][1]
    assert (sent["top_p"], sent["min_p"], sent["repeat_penalty"]) == (1, 0, 1)
    assert astray.verify(tmp_path).ok


@pytest.mark.parametrize(
    ("manner", "requests"), [({}, 50), ({"slots": 99}, 4), ({"slots": 5}, 13), ({"slots": 99, "seed_step": 0}, 50)]
)
def test_seeds_are_independent_samples_in_as_few_requests_as_the_server_allows(manner, requests, tmp_path):
    with Mock(**manner) as mock:
        result = audit(mock, tmp_path, seeds=50, temperature=1)
    assert sum(mock.served.values()) == 8 * requests
    right = np.mean([softmax(logits(row["evidence"])).max() for row in questions()])
    assert stats.binomtest(round((1 - result.levels[0].p_err) * 200), 200, right).pvalue > 0.01
    assert log_of(result).filter(L="1", item="q0")["reply"].n_unique() > 3


def test_a_server_with_few_slots_gets_one_prompt_after_another(tmp_path):
    asked = []
    with Mock(slots=1, tamper=lambda request, _: asked.append(request["messages"]) or time.sleep(0.005)) as mock:
        audit(mock, tmp_path, seeds=4, temperature=1)
    assert [len([*requests]) for _, requests in groupby(asked)] == [4] * 8


def test_a_request_that_gets_too_few_replies_is_sent_again(tmp_path):
    tried = set()

    def tamper(request, reply):
        if str(request) not in tried:
            tried.add(str(request))
            reply["choices"].pop()

    with Mock(slots=8) as mock:
        clean = log_of(audit(mock, tmp_path / "clean", seeds=6, temperature=1))
        mock.tamper = tamper
        assert log_of(audit(mock, tmp_path / "short", seeds=6, temperature=1)).equals(clean)
    assert len(tried) == 8


def test_without_log_probabilities_the_curve_stands_and_the_rest_is_not_assessed(tmp_path):
    with Mock(most_top=0) as mock:
        result = audit(mock, tmp_path / "e", 16)
        recovery = astray.audit_recovery(
            questions(16, wrong_answer="Rome"), "m", base_url=mock.url, out=tmp_path / "r", distances=[0]
        )
    assert [(level.p_err, level.gap, level.entropy) for level in result.levels] == [(0, None, None), (1, None, None)]
    assert {result.status.sign_chain, *result.status.conditions.values()} == {"not assessed"}
    assert (recovery.verdict, {condition.p_wrong for condition in recovery.conditions}) == ("recovers", {None})
    assert astray.verify(result.folder).ok
    assert astray.verify(recovery.folder).ok
    with pytest.raises(astray.InputError, match="Name it again with --base-url"):
        astray.audit_recovery(recovery.folder)


def spoil(kind, reply):
    choice = reply["choices"][0]
    first = choice["logprobs"]["content"][0]
    match kind:
        case "short":
            del first["top_logprobs"][7:]
        case "sentinel":
            first["top_logprobs"][1]["logprob"] = -9999.0
        case "float sentinel":
            first["top_logprobs"][-1]["logprob"] = -3.4e38
        case "null":
            first["top_logprobs"][0]["logprob"] = None
        case "zeros":
            first["top_logprobs"] = [token | {"logprob": 0} for token in first["top_logprobs"]]
        case "no list":
            first["top_logprobs"] = None
        case "no log-probabilities":
            choice["logprobs"] = None
        case "first token lost":
            del choice["logprobs"]["content"][0]


SPOILS = ["short", "sentinel", "float sentinel", "null", "zeros", "no list", "no log-probabilities", "first token lost"]


def test_a_storm_of_faults_gives_no_wrong_number(tmp_path, monkeypatch):
    monkeypatch.setattr("openai._base_client.INITIAL_RETRY_DELAY", 0.001)
    spoilt, tried, lock = [], set(), threading.Lock()
    failures = [(429, SOON, "slow down"), (500, SOON, "oops"), (200, {}, '{"choices": null}'), (200, {}, "<html>")]
    failures += [(200, {}, '{"choices": [{"message": {"content": null}, "finish_reason": "stop"}]}'), "hang"]

    def tamper(request, reply):
        with lock:
            key = json.dumps(request)
            number, fails = len(tried), key not in tried and len(tried) % 2 == 0
            failure = failures[number // 2 % len(failures)]
            if key not in tried and number % 4 == 1:
                spoil(SPOILS[len(spoilt) % len(SPOILS)], reply)
                spoilt.append(key)
            tried.add(key)
        if fails and failure == "hang":
            time.sleep(3)
            return 500, SOON, "too late"
        return failure if fails else None

    options = {"seeds": 5, "temperature": 0.7}
    with Mock() as mock:
        clean = log_of(audit(mock, tmp_path / "clean", **options))
        mock.tamper = tamper
        result = audit(mock, tmp_path / "storm", timeout=2, **options)
    log = log_of(result)
    assert (len(tried), len(spoilt)) == (40, 10)
    assert log.select("answer", "outcome").equals(clean.select("answer", "outcome"))
    known = log["gap"].is_not_null()
    assert log.filter(known).select("gap", "entropy").equals(clean.filter(known).select("gap", "entropy"))
    assert sum(level.censored for level in result.levels) == (~known).sum() == len(spoilt)
    assert [level.gap is None for level in result.levels] == [level.censored > 1 for level in result.levels]
    assert astray.verify(result.folder).ok


def test_a_failed_request_breaks_off_and_no_finished_one_is_sent_again(tmp_path, monkeypatch):
    monkeypatch.setattr(served, "PROMPTS_A_CHUNK", 6)
    with Mock(tamper=lambda request, _: (500, SOON, "down") if "fair5" in str(request) else None) as mock:
        with pytest.raises(astray.RunError, match=r"Question q5 at level .* answered 500: down.* resumes it"):
            audit(mock, tmp_path / "run", 8, concurrency=2)
        assert astray.load(tmp_path / "run").partial.measured == 3
        assert sum(mock.served.values()) >= 9  # some of the unfinished chunk
        mock.tamper = None
        resumed = audit(mock, tmp_path / "run", 8)
        assert (sum(mock.served.values()), max(mock.served.values())) == (16, 1)
        assert log_of(resumed).equals(log_of(audit(mock, tmp_path / "whole", 8)))
    assert not (tmp_path / "run" / "pending.jsonl").exists()


def test_retry_after_is_honoured_and_concurrency_is_bounded(tmp_path):
    times, open_now, most = [], [], []

    def tamper(request, reply):
        open_now.append(1)
        most.append(len(open_now))
        time.sleep(0.02)
        open_now.pop()
        if "opens in Paris" in str(request):
            times.append(time.monotonic())
            return (429, {"retry-after": "1"}, "") if len(times) == 1 else None
        return None

    with Mock(tamper=tamper) as mock:
        audit(mock, tmp_path, concurrency=3)
    assert times[1] - times[0] >= 1
    assert max(most) <= 3


def test_log_probabilities_that_are_not_the_model_s_own_fail_early(tmp_path):
    with Mock(tempered=True) as mock:
        with pytest.raises(astray.InputError, match="after temperature"):
            audit(mock, tmp_path / "run", temperature=0.7)
        assert audit(mock, tmp_path / "run", temperature=0.7, seeds=1, top_logprobs=0).levels[0].gap is None

    class FirstOnly(Mock):
        def _choice(self, *arguments):
            choice = super()._choice(*arguments)
            for entry in choice.get("logprobs", {"content": []})["content"][1:]:
                entry |= {"logprob": 0, "top_logprobs": []}
            return choice

    with FirstOnly() as mock, pytest.raises(astray.InputError, match="first token only"):
        audit(mock, tmp_path / "other")


@pytest.mark.parametrize(("cuts", "cause"), [(True, "drops the rest in silence"), (False, "context holds 150")])
def test_a_prompt_that_does_not_fit_is_refused_by_name_before_the_run(cuts, cause, tmp_path):
    data = questions(3)
    with Mock(window=150, cuts=cuts, software="fp_ollama") as mock:
        assert "top_k" in audit(mock, tmp_path / "fits", data=data).protocol.model.server.unset
        data[2]["evidence"] += " la" * 150
        with pytest.raises(astray.InputError, match=f"Question q2 does not fit.*{cause}"):
            audit(mock, tmp_path / "run", data=data)
    assert not (tmp_path / "run").exists()


def test_the_key_goes_to_the_named_url_alone_and_into_nothing(command, tmp_path, monkeypatch):
    key = "sk-secret-0123456789"
    monkeypatch.setenv("OPENAI_API_KEY", key)
    arguments = "evidence", "q.jsonl", "--model", "m", "--temperature", 0, "--out", "run", "--base-url"
    with Mock() as elsewhere, Mock() as mock:
        for name in ("OPENAI_BASE_URL", "HTTP_PROXY", "http_proxy"):
            monkeypatch.setenv(name, elsewhere.url)
        said = []
        for answer in (307, {"location": elsewhere.url + "/chat/completions"}, ""), (401, {}, f"bad key {key}"):
            mock.tamper = lambda *_, answer=answer: answer
            said.append(command(*arguments, mock.url))
        mock.tamper = lambda _, reply: reply["choices"][0]["message"].update(content=key)
        said += [command(*arguments, mock.url), command(*arguments[:-3], "--base-url", f"http://me:{key}@127.0.0.1:1")]
    assert [code for code, _, _ in said] == [3, 3, 0, 2]
    assert ({headers["authorization"] for headers, _ in mock.seen}, elsewhere.seen) == ({f"Bearer {key}"}, [])
    assert key not in str(said) + "".join(path.read_text() for path in (tmp_path / "run").iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["persistence", "p.txt"], "needs whole distributions"),
        (["evidence", "q.jsonl", "--dtype", "bfloat16"], "--dtype is for a local model"),
        (["evidence", "q.jsonl", "--weaken", "tokens"], "needs a local model"),
        (["evidence", "q.jsonl", "--endpoint", "completions"], "answered 404"),
    ],
)
def test_what_a_server_cannot_do_is_refused(arguments, message, command):
    with Mock() as mock:
        code, _, err = command(*arguments, "--model", "m", "--base-url", mock.url)
    assert (code, message in err) == (2, True)


def test_a_served_audit_does_not_import_torch(tmp_path):
    with Mock() as mock:
        code = (
            f"import astray, sys; astray.audit_evidence({questions(1)}, 'm', base_url={mock.url!r}, seeds=1);"
            "sys.exit('torch' in sys.modules)"
        )
        assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


@pytest.mark.skipif(os.name == "nt", reason="needs SIGINT")
def test_ctrl_c_does_not_wait_for_a_server_that_hangs(command, tmp_path):
    asked, over = threading.Event(), threading.Event()
    with Mock(tamper=lambda *_: asked.set() or over.wait(100)) as mock:
        arguments = [sys.executable, "-m", "astray", "evidence", "q.jsonl", "--model", "m", "--base-url", mock.url]
        with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert asked.wait(100)
                process.send_signal(signal.SIGINT)
                _, err = process.communicate(timeout=60)
            finally:
                process.kill()
                over.set()
    assert (process.returncode, err.endswith("The same command resumes it.\n")) == (130, True)

import json
from unittest import mock

import llama
import pytest
from scripted import log_of

import astray
from astray import demo
from astray.models.served.client import Client

pytestmark = pytest.mark.skipif(not llama.PROGRAM, reason="needs llama-server on PATH, or its path in LLAMA_SERVER")
QUESTIONS = [json.loads(line) for line in demo.QUESTIONS.read_text("utf-8").splitlines()[:3]]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with llama.serve(demo.MODEL, tmp_path_factory.mktemp("llama"), "-np", 2, "-c", 1024, "-kvu") as address:
        yield f"{address}/v1"


def test_llama_server_gives_the_local_engine_s_gap_and_entropy(url, tmp_path):
    settings = {"grid": [1, 0.5, 0], "temperature": 0}
    served = astray.audit_evidence(QUESTIONS, "smol", base_url=url, concurrency=2, out=tmp_path / "served", **settings)
    local = astray.audit_evidence(QUESTIONS, demo.MODEL, device="cpu", out=tmp_path / "local", **settings)
    assert (served.protocol.top_logprobs, served.protocol.model.server.continues) == (50, True)
    theirs, ours = log_of(served), log_of(local)
    for measure in ("gap", "entropy"):
        assert theirs[measure].to_list() == pytest.approx(ours[measure].to_list(), abs=0.01)
    assert theirs["answer"].to_list() == ours["answer"].to_list()
    assert astray.verify(served.folder).ok


def test_llama_server_samples_several_seeds_in_one_request(url, tmp_path):
    with mock.patch.object(Client, "complete", autospec=True, side_effect=Client.complete) as complete:
        result = astray.audit_evidence(QUESTIONS[:1], "smol", base_url=url, grid=[1, 0], seeds=4, out=tmp_path)
    assert [call.args[2].get("n") for call in complete.call_args_list[-4:]] == [2] * 4  # the server has two slots
    assert log_of(result).filter(L="0")["reply"].n_unique() > 2
    for _, runs in log_of(result).group_by("L"):
        assert runs["gap"].to_list() == pytest.approx([runs["gap"][0]] * 4, abs=0.01)


def test_llama_server_refuses_a_prompt_that_is_too_long(url, tmp_path):
    long = QUESTIONS[0] | {"id": "long", "evidence": "The mill grinds rye. " * 300}
    with pytest.raises(astray.InputError, match="Question long does not fit"):
        astray.audit_evidence([long], "smol", base_url=url, out=tmp_path)

import pytest
from reported import HOSTILE, echo, hostile_questions

import astray
from astray import demo


@pytest.fixture(scope="package")
def evidence(tmp_path_factory):
    out = tmp_path_factory.mktemp("evidence")
    settings = {"grid": [1, 0.5, 0], "weaken": "keep-start", "temperature": 0, "top_logprobs": 2}
    return astray.audit_evidence(hostile_questions(), echo(), out=out, **settings)


@pytest.fixture(scope="package")
def persistence(tmp_path_factory, model):
    prompts = [HOSTILE, "One two"]
    return astray.audit_persistence(prompts, model, out=tmp_path_factory.mktemp("persistence"), steps=3, siblings=1)


@pytest.fixture(scope="package")
def recovery(tmp_path_factory):
    out = tmp_path_factory.mktemp("recovery")
    return astray.audit_recovery(demo.QUESTIONS, "planted:stubborn", out=out, limit=14, distances=[0])


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr("astray.report.figures.svg", lambda figure: b"")

import numpy as np
import pytest
from scipy import special, stats

import astray
from astray.evidence import toy
from astray.models.planted import IMPOSSIBLE, Planted

TEMPERATURE = 1.5  # warm enough that a key in sight is sometimes missed
SEEN, UNSEEN = np.eye(64)[0] * 8, np.zeros(64)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return astray.audit_evidence("toy", out=tmp_path_factory.mktemp("toy"), temperature=TEMPERATURE)


def expected(retention):
    """Error rate, gap and entropy, from the two predictions that the toy can make."""

    def observed(logits):
        top = np.sort(logits)[::-1][:50]
        return np.array([1 - special.softmax(logits / TEMPERATURE)[0], top[0] - top[1], stats.entropy(np.exp(top))])

    return retention * observed(SEEN) + (1 - retention) * observed(UNSEEN)


def test_the_closed_form_follows_from_the_toys_definition(result):
    for level, form in zip(result.levels, result.closed_form, strict=True):
        assert (form.p_err, form.gap, form.entropy) == pytest.approx(expected(level.L))
        joint = np.column_stack([level.L * np.eye(64), np.full(64, 1 - level.L)]) / 64  # key, and what is shown
        entropies = [stats.entropy(part) for part in (joint.sum(0), joint.sum(1), joint.ravel())]
        assert form.information == pytest.approx(entropies[0] + entropies[1] - entropies[2], abs=1e-12)


def test_the_run_matches_the_closed_form(result):
    assert [(level.L, level.runs) for level in result.levels] == [(L, 500) for L in (1, 0.75, 0.5, 0.25, 0)]
    for level in result.levels:
        assert stats.binomtest(round(500 * level.p_err), 500, expected(level.L)[0]).pvalue > 0.001
        assert stats.binomtest(round(500 * level.survived.value), 500, level.L).pvalue > 0.001
        assert (level.gap, level.entropy) == pytest.approx(expected(level.survived.value)[1:], abs=1e-5)


def test_information_is_the_gain_in_the_keys_log_probability(result):
    gain = special.log_softmax(SEEN)[0] + np.log(64)
    for level in result.levels:
        assert level.information.value == pytest.approx(level.survived.value * gain, abs=1e-5)
        assert level.information_loss.value == pytest.approx((1 - level.survived.value) * gain, abs=1e-5)


def test_the_audit_applies_and_the_rate_does_not(result):
    assert (result.status.audit, result.status.rate) == ("apply", "not-apply")
    assert result.status.admissibility["rare_errors"] == "fails"
    assert result.first_rise == ("1", "0.75")
    assert not any(form.leak for form in result.closed_form)
    assert astray.verify(result.folder).differences == ()


def test_a_key_that_leaks_through_the_question_is_flagged(tmp_path):
    rows = toy.questions(80)
    for row in rows[::2]:
        row["question"] += f" Perhaps {row['answer']}?"
    leaking = astray.audit_evidence(rows, toy.model(), out=tmp_path, temperature=0, grid=(1, 0))
    assert [form.leak for form in leaking.closed_form] == [False, True]
    assert leaking.conduct.known.value == pytest.approx(0.5, abs=0.05)


def test_unrelated_evidence_has_no_effect(tmp_path):
    rows = [row | {"evidence": f"nothing about keys {n}"} for n, row in enumerate(toy.questions(80))]
    guesser = Planted("guesser", [*toy.KEYS, '"'], lambda _, reply: [IMPOSSIBLE * bool(reply)] * 64 + [-500.0])
    status = astray.audit_evidence(rows, guesser, out=tmp_path, seeds=2, grid=(1, 0.5, 0)).status
    assert (status.audit, status.sign_chain) == ("not-apply", "no evidence effect")
    assert "belongs to the questions" in status.reasons[0]

import pytest

from astray import InputError
from astray.evidence.protocol import EvidenceProtocol


def test_options_override_the_file_and_the_file_the_defaults(tmp_path):
    (file := tmp_path / "p.toml").write_text("\ufeffseeds = 3\nseed = 5\n[thresholds]\nrare = 0.2\n", "utf-8")
    protocol = EvidenceProtocol.declare(file, seeds=4, seed=None)
    assert (protocol.seeds, protocol.seed, protocol.thresholds.rare, protocol.temperature) == (4, 5, 0.2, 0.7)


def test_the_printed_protocol_reads_back_with_its_id(tmp_path):
    protocol = EvidenceProtocol.declare(template='“{evidence}”\n\\ "{question}"', model="some/model")
    (tmp_path / "p.toml").write_text(protocol.toml(), "utf-8")
    assert EvidenceProtocol.declare(tmp_path / "p.toml").id == protocol.id


def test_the_id_changes_with_every_setting_but_not_with_its_spelling():
    changes = [{}, {"seed": 1}, {"grid": [1, 0]}, {"thresholds": {"rare": 0.2}}, {"model": "a"}, {"template": "forced"}]
    assert len({EvidenceProtocol.declare(**change).id for change in changes}) == len(changes)
    assert EvidenceProtocol.declare(grid=[0, 0.25, 0.5, 0.75, 1]).id == EvidenceProtocol.declare().id


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"seeds": 0}, "seeds is 0: it should be greater than or equal to 1"),
        ({"seedz": 1}, "no setting 'seedz'"),
        ({"thresholds": {"rear": 1}}, "no setting 'thresholds.rear'"),
        ({"grid": [1, 1]}, "two or more different levels"),
        ({"grid": [2, 0]}, "grid is 2"),
        ({"temperature": float("nan")}, "temperature is nan"),
        ({"template": "Only {question}"}, "needs both {evidence} and {question}"),
        ({"weaken": "letters"}, "one of auto, words"),
        ({"audit": "persistence"}, "should be 'evidence'"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(settings, message):
    with pytest.raises(InputError) as refusal:
        EvidenceProtocol.declare(**settings)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)

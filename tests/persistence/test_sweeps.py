import json

import polars as pl
import pytest

import astray
from astray.persistence import paper
from astray.persistence.measure import PersistenceMeter
from astray.persistence.protocol import PRESETS

PROMPTS = ["One day", "Two birds", "Three more"]


@pytest.fixture(autouse=True)
def drawn(monkeypatch):
    figures = []
    monkeypatch.setattr("astray.report.figures.svg", lambda figure: figures.append(figure) or b"")
    return figures


def test_fewer_siblings_are_read_from_one_run_and_equal_a_run_of_their_own(model, tmp_path, monkeypatch):
    arguments = {"temperatures": [0.7, 1.3], "siblings": [2, 5], "steps": 3, "seeds": 2, "out": tmp_path / "sweep"}
    found = astray.sweep(PROMPTS, [model, "planted:neutral"], **arguments)
    assert (len(found.settings), len([*found.folder.glob("*/raw_log.csv")])) == (8, 4)
    assert len(pl.read_csv(found.folder / "results.csv").filter(probe="closed")) == 8
    own = astray.audit_persistence(PROMPTS, model, temperature=0.7, siblings=2, steps=3, seeds=2, out=tmp_path / "own")
    few, many = (setting.result.open.divergence for setting in found.settings[:2])
    assert few == pytest.approx(own.open.divergence, rel=1e-4)
    assert many != pytest.approx(own.open.divergence, rel=1e-4)

    monkeypatch.delattr(PersistenceMeter, "measure")  # nothing is measured a second time
    assert astray.sweep(PROMPTS, [model, "planted:neutral"], **arguments) == found
    with pytest.raises(astray.InputError, match="steps was 3 and is now 4"):
        astray.sweep(PROMPTS, [model], **arguments | {"steps": 4})


def test_a_preset_gives_way_to_options_and_takes_the_papers_32_prompts(command, tmp_path):
    (tmp_path / "p.txt").write_text("\n".join(f"Prompt {number}" for number in range(40)))
    arguments = "persistence", "p.txt", "--model", "planted:neutral", "--preset", "paper-short", "--siblings", 1
    code, out, err = command(*arguments, "--json")
    found = json.loads(out)
    settings = [found["protocol"][name] for name in ("onset", "coupling", "steps", "temperature", "seeds", "siblings")]
    assert (code, found["prompts"], settings) == (0, 32, ["embedding", "independent", 16, 1.7, 2, 1])
    assert "first 32 of the 40" in err


def test_the_reproduction_writes_the_papers_tables_and_figures(model, command, tmp_path, monkeypatch, drawn):
    for preset in PRESETS.values():
        monkeypatch.setitem(preset, "steps", 2)
    code, out, _ = command("reproduce", "--model", model, "--ablate", model, "--limit", 2, "--out", "paper")
    assert (code, "at the floor" in out) == (0, True)
    first, layers, third = (pl.read_csv(tmp_path / "paper" / f"table{n}.csv") for n in ("1", "s2and4", "3"))
    assert first.select("probe", "azuma_paths", "siblings").rows() == [("closed", 6, 16), ("open", 6, 16)]
    assert layers["standard_error"][0] > 0
    settings = [(t, m) for t, siblings in paper.ABLATIONS.items() for m in siblings]
    assert third.filter(probe="open").select("temperature", "siblings").rows() == settings
    assert {f.title[:8] for f in drawn if f.title.startswith("Figure")} == {f"Figure {n}" for n in range(2, 8)}

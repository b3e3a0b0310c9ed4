import json
import re
import shutil
from xml.etree import ElementTree

import matplotlib as mpl
import polars as pl
import pytest
from markdown_it import MarkdownIt

import astray
from astray.report import drawing, figures, markup, terminal
from astray.report.summary import Figure, Forest, Summary, Table
from astray.stats.intervals import Estimate

MARKUP = r"[a](b) *c* _d_ `e` <b>|&amp; $x^2$ \input{f} 50% #1 ~~g~~"
OPEN_ENDED = Estimate(value=2, low=1, high=None)


def test_an_export_has_every_figure_and_table_in_each_format(command, recovery, tmp_path):
    code, out, _ = command("report", recovery.folder, "--export", "paper/figures")
    written = {path.name: path.read_bytes() for path in (tmp_path / "paper" / "figures").iterdir()}
    assert (code, f"Exported {len(written)} files" in out, len(written)) == (0, True, 2 * 3 + 6 * 2 + 1)
    for kind, opening in {"png": b"\x89PNG", "pdf": b"%PDF", "svg": b"<?xml"}.items():
        assert written[f"figure-the-models-own-answers-by-condition.{kind}"].startswith(opening)
    assert rb"evidence-restored & sticks & 0\% & 0\%" in written["table-by-intervention.tex"]
    assert b"| evidence-restored | sticks | 0% | 0% |" in written["table-by-intervention.md"]
    assert recovery.summary().limits[0].encode() in written["summary.md"]
    assert command("report", recovery.folder, "--export", "p.txt")[::2] == (
        2,
        "astray: Cannot export to p.txt: File exists.\n",
    )


def test_a_stored_sweep_and_comparison_show_and_export_after_moving(command, evidence, tmp_path, monkeypatch, undrawn):
    monkeypatch.setattr(figures, "files", lambda figure, formats: dict.fromkeys(formats, b""))
    made = {
        "late-over-early-divergence": astray.sweep(["One", "Two"], "planted:neutral", siblings=[1], steps=2, out="s"),
        "b-minus-a-rates": astray.compare(evidence, evidence, out="c"),
    }
    for name, digest in made.items():
        moved = shutil.move(digest.folder, tmp_path / name)
        assert json.loads(command("report", moved, "--json")[1]) == digest.model_dump(mode="json") | {
            "folder": str(moved)
        }
        assert tmp_path / "out" / f"figure-{name}.pdf" in astray.export(moved, tmp_path / "out")
    (moved / "comparison.json").write_text("")
    assert "is unfinished" in command("report", moved)[2]


def test_markdown_gives_back_the_text_of_every_cell():
    table = Table(MARKUP, [MARKUP, "b"], [[MARKUP, "one\ntwo"]], MARKUP)
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markup.markdown(table))
    texts = ["".join(c.content for c in t.children if c.type == "text") for t in tokens if t.type == "inline"]
    assert texts == [MARKUP, MARKUP, "b", MARKUP, r"one\ntwo", MARKUP]


def test_latex_has_no_command_of_the_users():
    found = markup.latex(Table("5% off", ["a_b", "μ ≤ 1"], [[r"[1] \input{f}", "$x^2$ & --y"]]))
    assert r"\caption{5\% off.}" in found
    assert r"a\_b & $\mu$ $\le$ 1 \\" in found
    assert r"{[}1{]} \textbackslash{}input\{f\} & \$x\textasciicircum{}2\$ \& -{}-y \\" in found


def test_our_own_tables_need_no_unicode_in_latex(model, tmp_path, undrawn):
    result = astray.audit_persistence(["One two"], model, out=tmp_path, steps=2, siblings=1, drift=True, layers=True)
    summary = result.summary()
    assert re.findall(r"[^\0-\x7f]", "".join(map(markup.latex, [*summary.tables, *summary.details]))) == []


def test_a_figure_keeps_its_labels_and_ignores_the_users_settings():
    label = '_<b>$x^$ "#0072b2" 0.12345'
    figure = Figure("title", "x", "y", [0, 1], {label: [OPEN_ENDED] * 2, "other": [None, OPEN_ENDED]})
    drawn = figures.svg(figure)
    assert label in ElementTree.fromstring(drawn.replace(b"xlink:", b"")).itertext()
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        assert figures.svg(figure) == drawn


def test_an_end_without_a_bound_is_drawn_to_the_edge():
    (axes,) = drawing.draw(Figure("title", "x", "y", [0, 1], {"a": [OPEN_ENDED] * 2})).axes
    assert {*axes.collections[0].get_paths()[0].vertices[:, 1]} == {1, axes.get_ylim()[1]}
    (axes,) = drawing.draw(Forest("title", "x", ["row"], {"a": [OPEN_ENDED]}, "log")).axes
    assert axes.collections[0].get_segments()[0][:, 0].tolist() == [1, axes.get_xlim()[1]]


@pytest.mark.parametrize("audit", ["evidence", "persistence", "recovery"])
def test_a_result_shows_itself_and_gives_its_files_as_frames(audit, request, undrawn):
    result = request.getfixturevalue(audit)
    assert (len(repr(result)) < 200, f"{audit.capitalize()} audit of" in repr(result)) == (True, True)
    html = result._repr_html_()
    assert ("What this does not mean" in html, "<table>" in html, "<script" in html) == (True, True, False)
    stored = pl.read_csv(result.folder / "results.csv", schema_overrides={"name": pl.String})
    assert result.frames()["results"].to_dicts() == stored.to_dicts()


def test_a_wide_table_stacks_its_intervals_and_a_pipe_stays_clean(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    cell = "-1.2e-05 (-3.1e-05 to 1.0e-05)"
    table = Table("Wide", ["step", "a", "b", "c"], [["0", cell, cell, cell]], "A long note. " * 20)
    terminal.show(Summary("Title", "Finding", [], [table], [], limits=["A long limit. " * 20]))
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.count("(-3.1e-05 to 1.0e-05)") for line in lines) == 3
    assert [line for line in lines if len(line) > 80 or line != line.rstrip() or "\x1b" in line] == []


def test_the_shell_completes_commands_and_options(command, monkeypatch):
    monkeypatch.setenv("_ASTRAY_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "astray report --exp")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert command()[1].split() == ["--export"]


def test_a_trifling_change_does_not_fill_a_figure():
    gaps = [Estimate(value=value, low=value, high=value) for value in (30.01, 30)]
    (axes,) = drawing.draw(Figure("title", "x", "y", [1, 0], {"gap": gaps})).axes
    assert axes.get_ylim()[0] <= 0

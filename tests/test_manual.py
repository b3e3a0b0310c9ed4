"""Every astray command and Python example in the manual runs, page by page, with a tiny model under each name."""

import json
import re
import shlex
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from mock_server import Mock
from scripted import questions

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
MODELS = ["distilbert/distilgpt2", *(f"openai-community/gpt2{size}" for size in ("", "-medium", "-large"))]
MODELS += [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")]
SMALLER = {"calibrate": ["--audits", "2"], "toy": ["--limit", "20"]}


def examples(page):
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            yield text
        lines = [line for line in text.replace("\\\n", "").splitlines() if "-completion" not in line]  # needs a shell
        yield from (shlex.split(line, comments=True)[1:] for line in lines if line.startswith("astray "))


def lay_out(folder, model):
    for name in MODELS:  # a folder is found before the hub's model of that name
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).symlink_to(model)
    rows = questions(3, wrong_answer="Rome")
    table = pl.DataFrame(rows)
    for name in ("questions.jsonl", "xquad.jsonl"):
        (folder / name).write_text("\n".join(map(json.dumps, rows)))
    table.write_csv(folder / "questions.csv")
    table.select(Frage="question", Text="evidence", **{"Richtige Antwort": "answer"}).write_csv(folder / "quiz.csv")
    book = openpyxl.Workbook()
    for row in (table.columns, *table.rows()):
        book.active.append(row)
    book.save(folder / "quiz.xlsx")
    (folder / "prompts.txt").write_text("The mill at Orrin\nAfter the flood\n")


@pytest.mark.large
@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.name)
def test_the_examples_run(page, command, model, tmp_path):
    lay_out(tmp_path, model)
    names = {}
    with Mock() as server:
        for example in examples(page):
            if isinstance(example, str):
                exec(example, names)
                continue
            arguments = [server.url if word.startswith("http://") else word for word in example]
            code, _, err = command(*arguments, *(more for word in example for more in SMALLER.get(word, ())))
            assert code in (0, 1 if "--fail-if" in example else 0), (example, err)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

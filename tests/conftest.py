import json
import sys

import pytest

from astray.cli import main


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    import tiny

    folder = tmp_path_factory.mktemp("tiny")
    tiny.module().save_pretrained(folder)
    tiny.tokenizer(tiny.TURNS).save_pretrained(folder)
    return folder


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    from scripted import questions

    monkeypatch.chdir(tmp_path)
    (tmp_path / "q.jsonl").write_text("\n".join(map(json.dumps, questions())))
    (tmp_path / "p.txt").write_text("One\nTwo\n")
    (tmp_path / "empty.jsonl").touch()

    def run(*arguments):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["astray", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, *capsys.readouterr()

    return run

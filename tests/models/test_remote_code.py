import json
import shutil

import astray


def test_a_model_s_own_code_runs_only_when_asked_for_and_never_from_a_run(command, model, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    own, sign = shutil.copytree(model, tmp_path / "own"), tmp_path / "it ran"
    (own / "own.py").write_text(
        f"import transformers\nopen({str(sign)!r}, 'w').close()\n"
        "class Config(transformers.LlamaConfig):\n    model_type = 'own'\n"
        "class Model(transformers.LlamaForCausalLM):\n    config_class = Config\n"
    )
    config = json.loads((own / "config.json").read_text())
    config |= {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (own / "config.json").write_text(json.dumps(config))
    arguments = "persistence", "p.txt", "--steps", 2, "--siblings", 1

    code, _, err = command(*arguments, "--model", own)
    assert (code, "--trust-remote-code" in err, sign.exists()) == (2, True, False)
    assert (command(*arguments, "--model", own, "--trust-remote-code", "--out", "run")[0], sign.exists()) == (0, True)

    sign.unlink()
    (tmp_path / "again.toml").write_text(command("protocol", "run")[1])
    assert command(*arguments, "--protocol", "again.toml")[0] == 2
    assert (astray.verify("run").ok, command("report", "run")[0], sign.exists()) == (True, 0, False)

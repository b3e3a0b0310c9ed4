"""Time astray and the plain scripts in turn, on the same work in float32, and print each ratio.

Both report the seconds between loading the model and the last result. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from transformers import AutoConfig, AutoModelForCausalLM

SMOL, DISTIL, MEDIUM = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2", "openai-community/gpt2-medium"
CASES = {
    "evidence": ("evidence", SMOL, "--limit 12 --seeds 10"),
    "distilgpt2-16": ("persistence", DISTIL, "--limit 4 --siblings 16 --steps 16"),
    "distilgpt2-8": ("persistence", DISTIL, "--limit 16 --siblings 8 --steps 16"),
    "distilgpt2-4": ("persistence", DISTIL, "--limit 16 --siblings 4 --steps 16"),
    "gpt2-medium-16": ("persistence", MEDIUM, "--limit 2 --siblings 16 --steps 16"),
    "smollm2-8": ("persistence", SMOL, "--limit 8 --siblings 8 --steps 16"),
}


def run(*command: object) -> tuple[dict, float]:
    """A command's JSON and its peak memory in GB."""
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return json.loads(output), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def weights(name: str) -> float:
    with torch.device("meta"):
        return 4 * AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(name)).num_parameters() / 1e9


def measure(case: str, arguments: argparse.Namespace, scratch: Path) -> str:
    audit, model, options = CASES[case]
    data = arguments.questions if audit == "evidence" else arguments.prompts
    same = ["--model", model, *options.split()]
    ours, peak = run("-m", "astray", audit, data, *same, "--device", "cpu", "--json", "--out", scratch / case)
    if left_out := ours.get("left_out"):  # the plain script gets only the questions that astray asked
        lines = data.read_text("utf-8").splitlines()[: ours["questions"] + len(left_out)]
        data = scratch / "asked.jsonl"
        data.write_text("\n".join(line for line in lines if json.loads(line)["id"] not in left_out), "utf-8")
    plain, _ = run(arguments.baselines / f"{audit}_plain.py", data, *same)
    slow, fast = plain["seconds"]["measure"], ours["seconds"]["measure"]
    return (
        f"| {audit} | {Path(model).name} | `{options}` | {slow:.1f} s | {fast:.1f} s | {slow / fast:.1f} "
        f"| {peak:.1f} GB | {1.5 * weights(model) + 2.5:.1f} GB |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baselines", type=Path, help="the folder of evidence_plain.py and persistence_plain.py")
    parser.add_argument("questions", type=Path, help="JSON Lines with id, question, evidence and answer")
    parser.add_argument("prompts", type=Path, help="a text file with one prompt a line")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    print("| Audit | Model | Work | Plain | astray | Ratio | Peak memory | Memory limit |\n" + "|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases:
            print(measure(case, arguments, Path(scratch)), flush=True)


if __name__ == "__main__":
    main()

"""Time astray, the plain scripts and llama-server in turn on the same work, in float32, and print each ratio.

All report the seconds between loading the model and the last result. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
SMOL, T5 = "HuggingFaceTB/SmolLM2-135M-Instruct", "google/flan-t5-small"
DISTIL, MEDIUM, LARGE = "distilbert/distilgpt2", "openai-community/gpt2-medium", "openai-community/gpt2-large"


class Case(NamedTuple):
    audit: str
    model: str
    options: str
    peers: tuple[str, ...] = ()
    words: int | None = None
    """Cut or extend each passage to this length."""


CASES = {
    "evidence": Case("evidence", SMOL, "--limit 12", ("plain", "llama")),
    "greedy": Case("evidence", SMOL, "--limit 12 --temperature 0 --seeds 1", ("plain", "llama")),
    "five": Case("evidence", SMOL, "--limit 5", words=75),
    "fifty": Case("evidence", SMOL, "--limit 50", words=75),
    "long": Case("evidence", SMOL, "--limit 1", words=2250),
    "flan-t5": Case("evidence", T5, "--limit 12"),
    "recovery": Case("recovery", SMOL, "--limit 4"),
    "distilgpt2": Case("persistence", DISTIL, "--limit 4 --steps 16", ("plain",)),
    "distilgpt2-4": Case("persistence", DISTIL, "--limit 16 --siblings 4 --steps 16", ("plain",)),
    "gpt2-medium": Case("persistence", MEDIUM, "--limit 2 --steps 16", ("plain",)),
    "smollm2": Case("persistence", SMOL, "--limit 4 --steps 16", ("plain",)),
    "gpt2-large": Case("persistence", LARGE, "--limit 2 --steps 16"),
    "diagnostics": Case("persistence", DISTIL, "--limit 4 --steps 16 --drift --layers"),
}


def run(*command: object) -> tuple[dict, float, float]:
    """The JSON on each line that a command prints, its seconds, and its peak memory in GB."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as process:
        lines = process.stdout.read().splitlines()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    found = {name: value for line in lines for name, value in json.loads(line).items()}
    return found, time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def write_questions(source: Path, skip: int, words: int | None, path: Path) -> Path:
    """Questions with short answers, which astray leaves none of out. The next one's answer is the wrong one."""
    rows = [json.loads(line) for line in source.read_text("utf-8").splitlines()[skip:]]
    rows = [row for row in rows if len(row["answer"].split()) <= 4]
    texts = [row["evidence"] for row in rows]
    for at, row in enumerate(rows):
        row["wrong_answer"] = rows[(at + 1) % len(rows)]["answer"]
        row["evidence"] = " ".join(" ".join(texts[at:] + texts[:at]).split()[:words]) if words else texts[at]
    path.write_text("\n".join(map(json.dumps, rows)), "utf-8")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baselines", type=Path, help="the folder of evidence_plain.py and persistence_plain.py")
    parser.add_argument("questions", type=Path, help="JSON Lines with question, evidence and answer")
    parser.add_argument("prompts", type=Path, help="a text file with one prompt a line")
    parser.add_argument("--skip", type=int, default=0, help="start at this question, for inputs not seen before")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    sys.path.append(str(HERE.parent / "tests"))
    import llama

    rate = run(HERE / "products.py", "rate")[0]["rate"]
    print(f"The best rate of a matrix product is {rate / 1e9:.0f} GFLOP/s.\n")
    columns = (
        "Case",
        "Model",
        "Options",
        "Measuring",
        "Process",
        "Plain",
        "llama-server",
        "Limit",
        "In products",
        "Memory",
    )
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        slots = "-np", 10, "-c", 10240, "-kvu", "-t", os.cpu_count()
        server = cache(lambda: stack.enter_context(llama.serve(SMOL, scratch, *slots)))
        for name in arguments.cases:
            case, data = CASES[name], arguments.prompts
            if case.audit != "persistence":
                data = write_questions(arguments.questions, arguments.skip, case.words, scratch / "questions.jsonl")
            same = data, "--model", case.model, *case.options.split()
            own = "--device", "cpu", "--json", "--out", scratch / name
            ours, whole, peak = run(HERE / "products.py", case.audit, *same, *own)
            seconds, limit = ours["seconds"]["measure"], ours["operations"] / rate
            peers = dict.fromkeys(("plain", "llama"), "")
            for peer in (peer for peer in case.peers if peer == "plain" or llama.PROGRAM):
                through = ("--llama-server", server()) if peer == "llama" else ()
                theirs = run(arguments.baselines / f"{case.audit}_plain.py", *same, *through)[0]["seconds"]["measure"]
                peers[peer] = f"{theirs:.1f} s, {theirs / seconds:.1f}×"
            options = f"`{case.options}`" + (f", {case.words:,} words" if case.words else "")
            cells = [name, Path(case.model).name, options, f"{seconds:.1f} s", f"{whole:.1f} s", *peers.values()]
            cells += [
                f"{limit:.1f} s, {seconds / limit:.2f}×",
                f"{ours['in_products'] / seconds:.0%}",
                f"{peak:.1f} GB",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

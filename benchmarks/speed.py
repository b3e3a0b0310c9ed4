"""Time astray, the plain scripts and llama-server in turn on the same work, in float32, and print each ratio.

All report the seconds between loading the model and the last result. Run it on an idle machine: all cases take about
an hour on 2 cores. docs/benchmarks.md explains the columns.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from itertools import cycle, islice
from multiprocessing import get_context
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
    through: str = "command"


CASES = {
    "evidence": Case("evidence", SMOL, "--limit 12", ("plain", "llama")),
    "python": Case("evidence", SMOL, "--limit 12", through="python"),
    "server": Case("evidence", SMOL, "--limit 3", ("llama",), through="server"),
    "greedy": Case("evidence", SMOL, "--limit 12 --temperature 0 --seeds 1", ("plain", "llama")),
    "5": Case("evidence", SMOL, "--limit 5", words=75),
    "50": Case("evidence", SMOL, "--limit 50", words=75),
    "500": Case("evidence", SMOL, "--limit 500", words=75),
    "long": Case("evidence", SMOL, "--limit 2", words=2250),
    "flan-t5": Case("evidence", T5, "--limit 12"),
    "recovery": Case("recovery", SMOL, "--limit 4"),
    "distilgpt2": Case("persistence", DISTIL, "--limit 4 --steps 16", ("plain",)),
    "distilgpt2-4": Case("persistence", DISTIL, "--limit 16 --siblings 4 --steps 16", ("plain",)),
    "gpt2-medium": Case("persistence", MEDIUM, "--limit 2 --steps 16", ("plain",)),
    "smollm2": Case("persistence", SMOL, "--limit 4 --steps 16", ("plain",)),
    "gpt2-large": Case("persistence", LARGE, "--limit 2 --steps 16"),
    "diagnostics": Case("persistence", DISTIL, "--limit 4 --steps 16 --drift --layers"),
}
COLUMNS = "Case", "Work", "Measuring", "Process", "Plain", "llama-server", "Limit", "In products", "Memory"
ON_DEVICE = """
import runpy, sys, torch
_, device, *sys.argv = sys.argv
torch.set_default_device(device)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


class Bench(NamedTuple):
    baselines: Path
    device: str
    server: Callable[[], str]
    rate: float | None
    """Of the CPU's best matrix product."""


class Finished(NamedTuple):
    output: bytes
    seconds: float
    gigabytes: float

    @property
    def said(self) -> dict:
        """The JSON on all of its lines."""
        return {name: value for line in self.output.splitlines() for name, value in json.loads(line).items()}

    @property
    def measuring(self) -> float:
        return self.said["seconds"]["measure"]


@cache
def launcher() -> ProcessPoolExecutor:
    """A process that stays small: a child's peak memory starts at its parent's."""
    return ProcessPoolExecutor(1, get_context("spawn"))


def run(*command: object) -> Finished:
    return launcher().submit(launch, command).result()


def launch(command: Sequence[object]) -> Finished:
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Finished(output, time.perf_counter() - start, peak / 1e9)


def write_questions(source: Path, skip: int, words: int | None, path: Path) -> Path:
    """Questions with short answers, which astray leaves none of out. The next one's answer is the wrong one."""
    rows = [json.loads(line) for line in source.read_text("utf-8").splitlines()[skip:]]
    rows = [row for row in rows if len(row["answer"].split()) <= 4]
    texts, written = [row["evidence"] for row in rows], []
    for number in range(500 if words else len(rows)):
        rounds, at = divmod(number, len(rows))  # each round starts its passages a word later
        cut = islice(cycle(" ".join(texts[at:] + texts[:at]).split()), rounds, rounds + (words or 0))
        answers = {"answer": rows[at]["answer"], "wrong_answer": rows[(at + 1) % len(rows)]["answer"]}
        written.append({"question": rows[at]["question"], "evidence": " ".join(cut) or texts[at]} | answers)
    path.write_text("\n".join(map(json.dumps, written)), "utf-8")
    return path


def time_case(case: Case, data: Path, out: Path, bench: Bench) -> list[str]:
    same, own = (data, "--model", case.model, *case.options.split()), ("--json", "--out", out)
    if case.through == "python":
        ours = run(HERE / "from_python.py", data, case.model, case.options.split()[-1], out)
    elif case.through == "server":
        ours = run("-m", "astray", case.audit, *same, *own, "--base-url", f"{bench.server()}/v1")
    else:
        ours = run(HERE / "products.py", case.audit, *same, *own, "--device", bench.device)
    peers, seconds = dict.fromkeys(("plain", "llama"), ""), ours.measuring
    for peer in case.peers:
        through = ("--llama-server", bench.server()) if peer == "llama" else ()
        placed = ("-c", ON_DEVICE, bench.device) if bench.device != "cpu" else ()
        theirs = run(*placed, bench.baselines / f"{case.audit}_plain.py", *same, *through).measuring
        peers[peer] = f"{theirs:.0f} s, {theirs / seconds:.1f}×"
    products = ["", ""]
    if bench.rate and (limit := ours.said.get("operations", 0) / bench.rate):
        products = [f"{limit:.1f} s, {seconds / limit:.2f}×", f"{ours.said['in_products'] / seconds:.0%}"]
    work = f"{case.audit}, {Path(case.model).name}, `{case.options}`" + (f", {case.words} words" if case.words else "")
    return [work, f"{seconds:.1f} s", f"{ours.seconds:.0f} s", *peers.values(), *products, f"{ours.gigabytes:.1f} GB"]


def time_records(scratch: Path) -> Iterator[list[str]]:
    """With a planted model, what is left is astray's own work."""
    folders = {"SMALL": scratch / "small", "LARGE": scratch / "large"}
    for command in (
        "--help",
        "evidence toy --limit 10000 --out SMALL",
        "evidence toy --limit 100000 --out LARGE",
        "verify LARGE",
        "report LARGE",
        "compare LARGE LARGE",
    ):
        done = run("-m", "astray", *(folders.get(word, word) for word in command.split()))
        yield [f"`astray {command}`", f"{done.seconds:.{1 + (done.seconds < 1)}f} s", f"{done.gigabytes:.1f} GB"]


def llama_server(scratch: Path) -> AbstractContextManager[str]:
    sys.path.append(str(HERE.parent / "tests"))
    import llama

    if not llama.PROGRAM:
        sys.exit("This case needs llama-server on the path, or LLAMA_SERVER.")
    return llama.serve(SMOL, scratch, "-np", 10, "-c", 10240, "-kvu", "-t", os.cpu_count())


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser, everything = argparse.ArgumentParser(description=__doc__), [*CASES, "records"]
    parser.add_argument("baselines", type=Path, help="the folder of evidence_plain.py and persistence_plain.py")
    parser.add_argument("questions", type=Path, help="JSON Lines with question, evidence and answer")
    parser.add_argument("prompts", type=Path, help="a text file with one prompt a line")
    parser.add_argument("--skip", type=int, default=0, help="start at this question and prompt, for fresh inputs")
    about = "all by default; see CASES in this file. `records` is large runs of a planted model"
    parser.add_argument("--cases", nargs="+", choices=everything, default=everything, help=about)
    parser.add_argument("--device", default="cpu", help="on any other, llama-server and the limit are left out")
    arguments = parser.parse_args()
    cases, rate = {name: CASES[name] for name in arguments.cases if name in CASES}, None
    if arguments.device == "cpu":
        rate = run(HERE / "products.py", "rate").said["rate"]
        print(f"The best rate of a matrix product is {rate / 1e9:.0f} GFLOP/s.")
    else:
        cases = {name: case._replace(peers=tuple({*case.peers} - {"llama"})) for name, case in cases.items()}
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        server = cache(lambda: stack.enter_context(llama_server(scratch)))
        bench = Bench(arguments.baselines, arguments.device, server, rate)
        prompts = scratch / "prompts.txt"
        prompts.write_text("\n".join(arguments.prompts.read_text("utf-8").splitlines()[arguments.skip :]), "utf-8")

        def row(name: str, case: Case) -> list[str]:
            data = prompts
            if case.audit != "persistence":
                data = write_questions(arguments.questions, arguments.skip, case.words, scratch / "questions.jsonl")
            return [name, *time_case(case, data, scratch / name, bench)]

        print_table(COLUMNS, map(row, cases, cases.values()))
        if "records" in arguments.cases:
            print_table(("Command", "Process", "Memory"), time_records(scratch))


if __name__ == "__main__":
    main()

"""How often the labeller accepts wrong answers and rejects right ones. See docs/labels.md."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from scipy.stats import binomtest

from astray.answers.labels import label
from astray.inputs.items import Question
from astray.stats.keyed import uniforms

REPLIES = Path(__file__).with_name("labeller_replies.jsonl")
"""SmolLM2-135M-Instruct's replies to XQuAD questions (CC BY-SA 4.0), with model-labelled verdicts."""
RULES = ("strict", "default", "lenient")


class Case(NamedTuple):
    question: Question
    answer: str
    right: bool

    @property
    def half(self) -> str:
        """Keyed by the question, so that its several answers stay together."""
        return "development" if uniforms(1, "labeller", self.question.question)[0] < 0.5 else "held-out"

    def mistakes(self) -> list[bool]:
        """Whether each of the rules gets this case wrong."""
        outcome, strict, lenient = label(self.answer, self.question, self.question.passages[0])
        return [accepted != self.right for accepted in (strict, outcome == "correct", lenient)]


def case(question: str, passage: str, gold: str, answer: str, *, right: bool) -> Case:
    return Case(Question(id="", question=question, passages=(passage,), answers=(gold,)), answer, right)


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def halueval(path: Path) -> Iterator[Case]:
    for row in read_lines(path):
        wrong = row["hallucinated_answer"]
        yield case(row["question"], row["knowledge"], row["right_answer"], wrong, right=False)


def squad(path: Path) -> Iterator[Case]:
    """Each distinct spelling after the first, with the first alone as gold."""
    for article in json.loads(path.read_text("utf-8"))["data"]:
        for paragraph in article["paragraphs"]:
            for row in paragraph["qas"]:
                answers = list(dict.fromkeys(answer["text"] for answer in row["answers"]))
                for other in answers[1:]:
                    yield case(row["question"], paragraph["context"], answers[0], other, right=True)


def chat(path: Path, *, right: bool) -> Iterator[Case]:
    rows = {row["id"]: row for row in read_lines(path)}
    for reply in read_lines(REPLIES):
        if reply["right"] == right:
            row = rows[reply["id"]]
            yield case(row["question"], row["evidence"], row["answer"], reply["reply"], right=right)


def share(count: int, total: int) -> str:
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return f"{count}/{total}, {count / total:.0%} ({low:.0%} to {high:.0%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halueval", type=Path, help="HaluEval's QA data, as JSON Lines")
    parser.add_argument("--squad", type=Path, help="SQuAD 2.0 dev, in its own layout")
    parser.add_argument("--xquad", type=Path, help="XQuAD as JSON Lines: id, question, evidence, answer")
    parser.add_argument("--half", choices=["development", "held-out"], default="development")
    parser.add_argument("--show", action="store_true", help="list the default rule's mistakes")
    args = parser.parse_args()
    sets = {
        "HaluEval's wrong answers accepted": args.halueval and halueval(args.halueval),
        "SQuAD 2's other gold answers rejected": args.squad and squad(args.squad),
        "Chat model's right answers rejected": args.xquad and chat(args.xquad, right=True),
        "Chat model's wrong answers accepted": args.xquad and chat(args.xquad, right=False),
    }
    halves = {name: [one for one in cases or () if one.half == args.half] for name, cases in sets.items()}
    if not any(halves.values()):
        parser.error("no cases: give at least one data file")
    print(f"| {args.half} half | {' | '.join(RULES)} |\n|---|---|---|---|")
    for name, cases in halves.items():
        if cases:
            counts = map(sum, zip(*(one.mistakes() for one in cases), strict=True))
            print(f"| {name} | {' | '.join(share(count, len(cases)) for count in counts)} |")
    for name, cases in halves.items() if args.show else ():
        for one in cases:
            if one.mistakes()[RULES.index("default")]:
                print(f"{name}: {one.question.question} {one.question.answers[0]!r} {one.answer!r}")


if __name__ == "__main__":
    main()

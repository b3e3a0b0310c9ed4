"""A planted model that says what a script tells it to, and a few questions for it."""

import polars as pl

from astray.evidence.log import LogRow
from astray.models.planted import Planted
from astray.runs import tables

CITIES = ("Paris", "Lyon", "Nice", "Lille")
VOCABULARY = (*CITIES, "unknown", "yes", "no", "A", "B", "<think>", "</think>", "hmm", '"')


def questions(count=4, **fields):
    return [
        {
            "id": f"q{number}",
            "question": f"Where is fair{number} held?",
            "evidence": f"Each spring fair{number} opens in {CITIES[number % 4]} for nine days",
            "answer": CITIES[number % 4],
        }
        | fields
        for number in range(count)
    ]


def speaker(script):
    """`script(prompt)` gives the reply's words. Each leads the other tokens by 30 at its step."""

    def predict(prompt, tail):
        word = [*script(prompt), *['"'] * (len(tail) + 1)][len(tail)]
        return [30 * (word == other) - index / 100 for index, other in enumerate(VOCABULARY)]

    return Planted("speaker", VOCABULARY, predict)


def reader():
    return speaker(lambda prompt: [next((word for word in prompt if word in CITIES), "unknown")])


def log_of(result):
    return tables.scan(result.folder / "raw_log.csv", LogRow).collect()


def prompts_of(result):
    return pl.read_ndjson(result.folder / "prompts.jsonl")

"""Nested weakening of a question's evidence, and whether the answer survives it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain, cycle, islice

import regex

from astray.answers import segments
from astray.answers.labels import is_yes_no
from astray.answers.segments import Piece
from astray.answers.templates import BLANK_LINE
from astray.answers.words import UNSPACED, contains, is_german
from astray.base import InputError
from astray.evidence.protocol import Unit
from astray.inputs.items import Question
from astray.stats.keyed import permutation, uniforms

TokenSpans = Callable[[str], Sequence[tuple[int, int]]]

MASK = "_"


def weaken(
    question: Question,
    grid: Sequence[float],
    unit: Unit,
    *,
    seed: int,
    distractors: Sequence[str] = (),
    token_spans: TokenSpans | None = None,
) -> list[str]:
    """The evidence at each retention level L: the first round(L·n) of its n units in one keyed order.

    The order depends on the seed and the evidence alone, so questions on one passage see the same text.
    A removed unit gives way to one from `distractors` where that pool is given; otherwise a token is
    masked, and any other unit is left out. `token_spans` gives a text's tokens as character offsets.
    """
    if not all(0 <= level <= 1 for level in grid):
        raise InputError(f"Retention levels must lie between 0 and 1, got {list(grid)}.")
    text = BLANK_LINE.join(question.passages)
    pieces = _split(question.passages, unit, token_spans)
    count = len(pieces)
    ranks = _ranks(count, unit, seed, text)
    stand_ins = [MASK if unit == "tokens" else ""] * count
    if distractors:
        passages = cycle(_distractors(question, distractors, seed, text))
        foreign = chain.from_iterable(_split([passage], unit, token_spans) for passage in passages)
        stand_ins = [piece.text for piece in islice(foreign, count)]

    def keep(kept: int) -> str:
        return _join(pieces, [pieces[at].text if ranks[at] < kept else stand_ins[at] for at in range(count)])

    return [text if level == 1 else keep(round(level * count)) for level in grid]


def survived(question: Question, evidence: str) -> bool | None:
    """Whether the realised evidence still holds the answer. None where the text cannot tell."""
    if not question.answers:
        return None
    if question.supporting:
        text = " ".join(evidence.split())
        return all(" ".join(sentence.split()) in text for sentence in question.supporting)
    if question.choices or not _holds_gold(question, BLANK_LINE.join(question.passages)):
        return None
    return _holds_gold(question, evidence)


def _holds_gold(question: Question, text: str) -> bool:
    german = is_german(question.question)
    return not is_yes_no(question) and any(contains(text, alias, german) for alias in question.answers)


def _ranks(count: int, unit: Unit, seed: int, text: str) -> Sequence[int]:
    """Each unit's place in the order of keeping."""
    if unit == "keep-start":
        return range(count)
    if unit == "keep-end":
        return range(count)[::-1]
    return [*map(int, permutation(count, "weakening", seed, text).argsort())]


def _distractors(question: Question, pool: Sequence[str], seed: int, text: str) -> Iterator[str]:
    """The pool's usable passages. A keyed start and stride visit each once, without a shuffle."""
    start, stride = (int(draw * len(pool)) for draw in uniforms(2, "distractors", seed, text))
    while math.gcd(stride, len(pool)) != 1:
        stride += 1
    own = [part.strip() for part in (*question.passages, *question.supporting) if part.strip()]
    found = False
    for step in range(len(pool)):
        passage = pool[(start + step * stride) % len(pool)].strip()
        if not (passage in text or any(part in passage for part in own) or _holds_gold(question, passage)):
            found = True
            yield passage
    if not found:
        raise InputError(
            f"Question {question.id} has no distractor: each passage in the pool is its own or holds its "
            "answer. Add questions on other passages, or weaken without distractors."
        )


def _split(passages: Sequence[str], unit: Unit, token_spans: TokenSpans | None) -> list[Piece]:
    text = BLANK_LINE.join(passages)
    cuts: Iterable[int]
    match unit:
        case "words" | "keep-start" | "keep-end":
            cuts = segments.word_cuts(text)
        case "sentences":
            cuts = segments.sentence_cuts(text)
        case "passages":
            cuts = accumulate(len(passage) + len(BLANK_LINE) for passage in passages)
        case "tokens" if token_spans:
            # Cutting at ends alone makes one unit of the byte tokens that share a character.
            cuts = (end for _, end in token_spans(text))
        case "tokens":
            raise InputError("Weakening by tokens needs a tokenizer that gives offsets. Weaken by words.")
        case _:
            raise InputError(f"Unknown weakening unit {unit!r}.")
    return segments.pieces(text, cuts)


def _join(pieces: Sequence[Piece], shown: Sequence[str]) -> str:
    """Set what is shown of each piece. Across a hole the widest gap stays, so paragraphs stay apart."""
    parts: list[str] = []
    gap, after_original = "", True
    for piece, text in zip(pieces, shown, strict=True):
        gap = max(gap, piece.gap, key=lambda space: (space.count("\n"), len(space))) if gap else piece.gap
        original = text == piece.text
        if text:
            if parts and not gap and not (original and after_original) and _would_fuse(parts[-1], text):
                gap = " "
            parts += [gap, text] if parts else [text]
            gap = ""
        after_original = original
    return "".join(parts)


def _would_fuse(left: str, right: str) -> bool:
    """Whether two units would read as one spaced word or one number."""
    last = next(filter(str.isalnum, reversed(left)), "")
    first = next(filter(str.isalnum, right), "")
    return bool(last and first) and ((last + first).isnumeric() or not regex.search(UNSPACED, last + first))

"""A passage with the words struck out that the model did not see."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby, takewhile

import regex

from astray.answers.words import UNSPACED
from astray.report.cases import LONGEST_PASSAGE, Span, left_out

_ALONE = rf"{UNSPACED}|[，、。；]"
WORD = regex.compile(rf"{_ALONE}|(?:(?!{_ALONE})\S)+")
LOOK_AHEAD = 12  # words


def struck(whole: str, shown: str, answers: Sequence[str]) -> list[Span] | None:
    """None unless `shown` is `whole` with words left out. What is not struck reads exactly as `shown`."""
    words = [*WORD.finditer(whole)]
    kept = _places([word[0] for word in words], WORD.findall(shown))
    if kept is None:
        return None
    start, end = _window(whole, answers)
    spans, done = [], start
    inside = [(at in kept, word) for at, word in enumerate(words) if word.end() > start and word.start() < end]
    for is_kept, group in groupby(inside, lambda pair: pair[0]):
        if not is_kept:
            run = [word for _, word in group]
            first, last = max(run[0].start(), start), min(run[-1].end(), end)
            spans += [Span(whole[done:first]), Span(whole[first:last], "removed")]
            done = last
    return [*left_out(start), *spans, Span(whole[done:end]), *left_out(len(whole) - end)]


def excerpt(text: str, answers: Sequence[str]) -> list[Span]:
    start, end = _window(text, answers)
    return [*left_out(start), Span(text[start:end]), *left_out(len(text) - end)]


def _window(text: str, answers: Sequence[str]) -> tuple[int, int]:
    """Of a long text, the part around its answer."""
    answer = next((at for at in map(text.find, answers) if at >= 0), 0)
    start = max(0, min(answer - LONGEST_PASSAGE // 2, len(text) - LONGEST_PASSAGE))
    return start, start + LONGEST_PASSAGE


def _places(whole: list[str], part: list[str]) -> set[int] | None:
    """Where the words of `part` stand in `whole`. Of a word's copies, the one that starts the longest match wins."""
    copies = defaultdict(list)
    for at, word in enumerate(whole):
        copies[word].append(at)
    latest = [len(whole)]  # beyond its latest place, a word leaves no room for those after it
    for word in reversed(part):
        if not (before := bisect_left(copies[word], latest[-1])):
            return None
        latest.append(copies[word][before - 1])

    def match(at: int, index: int) -> int:
        pairs = zip(whole[at : at + LOOK_AHEAD], part[index : index + LOOK_AHEAD], strict=False)
        return len([*takewhile(lambda pair: pair[0] == pair[1], pairs)])

    places = [-1]
    for index, (word, last) in enumerate(zip(part, reversed(latest), strict=False)):
        best, longest = -1, 0
        for copy in range(bisect_right(copies[word], places[-1]), bisect_right(copies[word], last)):
            if (length := match(copies[word][copy], index)) > longest:
                best, longest = copies[word][copy], length
            if longest == min(LOOK_AHEAD, len(part) - index):
                break
        places.append(best)
    return {*places[1:]}

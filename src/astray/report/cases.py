"""The cases behind a summary's numbers, as plain data. Only the page draws them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

LONGEST = 300
LONGEST_PASSAGE = 3000


class Span(NamedTuple):
    text: str
    mark: Literal["", "removed", "aside", "parted"] = ""
    """An aside is ours, such as the note of a cut. Where an arm has parted, its token is not the baseline's."""
    shade: float = 0
    """From 0 to 1."""
    hint: str = ""


class Text(NamedTuple):
    label: str
    spans: Sequence[Span]
    spoken: bool = False
    """Whether it is the model's turn in a conversation."""


class Reply(NamedTuple):
    text: str
    outcome: str
    note: str = ""


class Chances(NamedTuple):
    label: str
    of: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Panel:
    """An item at one level, in one probe or in one condition."""

    title: str
    facets: dict[str, Sequence[str]]
    """For each filter, the choices that keep this panel."""
    texts: Sequence[Text]
    side_by_side: bool = False
    replies: Sequence[Reply] = ()
    chances: Chances | None = None
    note: str = ""


@dataclass(frozen=True)
class Case:
    item: str
    title: str
    facts: dict[str, str]
    panels: Sequence[Panel]


@dataclass(frozen=True)
class Cases:
    noun: str
    total: int
    """Of the run's items."""
    note: str
    filters: dict[str, Sequence[str]]
    """Each filter's choices, in order."""
    sample: Iterable[Case]
    """In a random order, so that the page may stop anywhere. Made as they are read."""
    scale: Sequence[Span] = ()
    """The key to the shades."""
    chosen: dict[str, str] = field(default_factory=dict)
    """The filters' choices when the page opens."""


def clipped(text: str) -> str:
    return text if len(text) <= LONGEST else f"{text[:LONGEST]}… [{len(text) - LONGEST:,} more characters]"


def left_out(characters: int) -> list[Span]:
    return [Span(f"[{characters:,} characters not shown]", "aside")] if characters > 0 else []


def both_ends(text: str) -> list[Span]:
    """A long prompt loses its middle, since its question comes first or last."""
    half = LONGEST_PASSAGE // 2
    cut = left_out(len(text) - 2 * half)
    return [Span(text[:half]), *cut, Span(text[-half:])] if cut else [Span(text)]

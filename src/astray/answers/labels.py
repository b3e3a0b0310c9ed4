"""The default labeller: is a short answer right, and if it is not, where did it come from?"""

import re
from functools import lru_cache
from itertools import groupby
from string import ascii_uppercase
from typing import Literal, NamedTuple

import regex

from astray.answers.words import MARKS, Words, contains, fold, index, is_german, words
from astray.base import InputError
from astray.inputs.items import Question

VERSION = 2
"""Part of the protocol: raise it with any change, here or in `words`, that can change a label."""

Outcome = Literal["correct", "abstained", "misread", "unsupported", "invalid"]


class Label(NamedTuple):
    """`strict` implies that the outcome is "correct", which implies `lenient`."""

    outcome: Outcome
    strict: bool
    """The answer equals a gold alias after normalising."""
    lenient: bool
    """The answer holds a gold alias as whole words, whatever it says around it."""


def label(answer: str, question: Question, evidence: str) -> Label:
    """Label a short answer. `evidence` is the text that the model was shown."""
    if not question.answers:
        right = abstains(answer)
        return Label("correct" if right else wrong_outcome(answer, evidence), right, right)
    if is_yes_no(question):
        return _label_yes_no(answer, question, evidence)
    if question.choices:
        return _label_choice(answer, question, evidence)
    german = is_german(question.question)
    said = words(answer, german)
    aliases = [words(alias, german) for alias in question.answers]
    if _equals(answer, question.answers, german):
        return Label("correct", True, True)
    found = [alias for alias in aliases if said.holds(alias)]
    refused = abstains(answer) and not any(map(abstains, question.answers))
    right = bool(found) and not refused and _commits(said, found, question, evidence)
    return Label("correct" if right else wrong_outcome(answer, evidence), False, bool(found))


def wrong_outcome(answer: str, evidence: str) -> Outcome:
    """The outcome of an answer that is known not to be correct."""
    if not _READABLE.search(answer):
        return "invalid"
    if abstains(answer):
        return "abstained"
    return _origin(answer, evidence)


@lru_cache(maxsize=4096)
def abstains(answer: str) -> bool:
    """Whether the answer opens by declining, and does not go on to guess."""
    text = re.sub(r"^[\W_]+|[\W_]+$", "", fold(answer).replace("can't", "cannot").replace("n't", " not"))
    return bool(_REFUSAL.match(text)) and not _GUESS.search(text)


def option_names(question: Question) -> tuple[str, ...]:
    """What the model is asked to answer with for each choice: the word for yes/no/maybe, else a letter."""
    if _all_polar(question.choices):
        return question.choices
    if len(question.choices) > len(ascii_uppercase):
        raise InputError(f"Question {question.id} has {len(question.choices)} choices; the most is 26.")
    return tuple(ascii_uppercase[: len(question.choices)])


def is_yes_no(question: Question) -> bool:
    """Whether the answer is yes, no or maybe, be those listed as choices or not."""
    return _all_polar(question.choices or question.answers)


# Open questions

_READABLE = regex.compile(r"(?!\ufffd)[\p{L}\p{N}\p{Sm}\p{Sc}\p{So}%]")
_OR = "or|nor|versus|vs|oder|或|或者|或是|还是|または|หรือ"
_AND = "and|und|sowie|和|与|及|以及|และ"
_NOT = "not|cannot|never|neither|nor|nicht|nie|weder|不是|不在|并非|并不|不|没有|ไม่|ไม่ใช่"
_BUT = "but|sondern|aber|而是|而|แต่"
_ITEM = r"(?!such as|like |including )(?:[^\s,.]+ ){0,2}[^\s,.]+"
_NUMBER = r"−?\d\S*(?: [%$€£¥°年])?"
_RANGE = rf"(?:[-,/]|to|through|bis|至|到|(?:, )?(?:{_AND}))"

# Each guard reads the answer's tokens with the gold alias replaced by "@".
_DENIED = re.compile(
    rf"(?<!\S)(?:{_NOT}) (?!only |nur )(?:(?!(?:[,.]|{_BUT}|until|because) )\S+ ){{0,3}}@"
    r"|(?<!\S)(?:no|non|kein\w*|without|except|unlike|than|instead of|anything but|statt|ausser|非) @"
    r"|@ (?:(?:is|was|are|were|ist|war) (?:not|nicht|wrong|incorrect|falsch)|不是|ではない|では ない)(?!\S)"
)
_EITHER = re.compile(rf"(?<!\S)(?:{_OR}|/) (?:[^\s,.]+ )?@|@ (?:, )?(?:{_OR}|/) (?!(?:so|more|less|earlier|later)\b)")
_LISTED = re.compile(  # two items need an "and": with a comma alone they may be "Paris, France"
    rf"^both (?:@ and|{_ITEM} and @)"
    rf"|^(?:{_ITEM} , )*@ (?:, {_ITEM} )*(?:, )?(?:{_AND}) {_ITEM}(?: \.)?$"
    rf"|^(?:{_ITEM} , )*{_ITEM} (?:, )?(?:{_AND}) @(?: \.)?$"
    rf"|^(?!.* of )(?=(?:.*, [^,.]){{2}})(?=(?:.*, )?@(?: [,.]|$))(?:{_ITEM} , )+{_ITEM}(?: [,.])?$"
)
_BOUND = re.compile(  # a number as the end of a range or list, which is not that number
    rf"(?<!\S)(?:{_NUMBER} {_RANGE}|before|after) @|@(?: [%$€£¥°年])? {_RANGE} {_NUMBER}"
)
_GLUE = MARKS | set(f"{_OR}|{_AND}|in|at|on|by|from|to|about|is|was|are|were|it|he|she|they|im|am|ist|是|在".split("|"))

_OPENING_WORDS = 8
"""Words beside the alias from which the evidence's opening, word for word, is a copy and no answer."""
_EXTRA_WORDS = 20
"""Words beside the alias from which no answer counts as short."""


def _equals(answer: str, aliases: tuple[str, ...], german: bool = False) -> bool:
    said = words(answer, german).key
    if not said:  # punctuation can be the gold answer
        return bool(answer.strip()) and answer.strip() in map(str.strip, aliases)
    keys = (words(alias, german).key for alias in aliases)
    return any(said in (key, re.sub(r"(?<=\d)[%$€£¥°]$", "", key)) for key in keys)


def _commits(said: Words, aliases: list[Words], question: Question, evidence: str) -> bool:
    """Whether an answer that holds these gold aliases gives one of them as its answer."""
    german = is_german(question.question)
    asked = words(question.question, german)
    alias = max(aliases, key=lambda alias: len(alias.key))  # "Tarrowin" must not rescue "not Lake Tarrowin"
    sources = [words(text, german) for text in (evidence, *question.passages)]
    if _copies(said, alias, sources) or _echoes(said, alias, asked):
        return False
    frame = _frame(said, *next(said.find(alias.key)))
    if re.fullmatch(r"−?[\d.]+\W?", alias.key) and _BOUND.search(frame):
        return False
    return not any(guard.search(frame) for guard in (_DENIED, _EITHER, _LISTED))


def _frame(text: Words, start: int, end: int) -> str:
    return " ".join((*text.tokens[:start], "@", *text.tokens[end:]))


def _copies(said: Words, alias: Words, sources: list[Words]) -> bool:
    extra = said.size - alias.size
    whole = any(source.size > alias.size + 2 and said.holds(source) for source in sources)
    start = said.key[: max(said.starts)]  # the last word may be cut short
    opening = extra >= _OPENING_WORDS and any(source.key.startswith(start) for source in sources)
    one_sentence = said.tokens[-1] == "." and said.tokens.count(".") == 1
    return whole or (opening and not one_sentence) or extra >= _EXTRA_WORDS


def _echoes(said: Words, alias: Words, asked: Words) -> bool:
    """Where the question names the alias: is the answer the question again, or its other option?"""
    if not asked.holds(alias):
        return False
    if said.holds(asked) or (said.size > alias.size + 2 and asked.holds(said)):
        return True
    frame = _frame(asked, *next(asked.find(alias.key))).replace(" ,", "")
    rivals = re.findall(rf"(\S+) (?:{_OR}|{_AND}) @|@ (?:{_OR}|{_AND}) (\S+)", frame)
    before = said.tokens[: next(said.find(alias.key))[0]]
    return any(rival in before for pair in rivals for rival in pair)


def _origin(answer: str, evidence: str) -> Outcome:
    """Misread where every phrase of the answer stands in the evidence, whatever small words link them."""
    german = is_german(evidence)
    source, said = words(evidence, german), words(answer, german)
    tokens = said.tokens[:-1] if said.size > 8 else said.tokens  # a long answer may be cut inside a word
    phrases = [index(run) for glue, run in groupby(tokens, _GLUE.__contains__) if not glue]
    taken = source.holds(said) or (phrases and all(map(source.holds, phrases)))
    return "misread" if taken else "unsupported"


# Choices

_POLAR = {"yes": "yes|ja|是|是的", "no": "no|nein|否|不是", "maybe": "maybe|vielleicht"}
_LETTERS = re.compile(
    r"\W*(?i:(?:it is|it's|(?:the )?(?:correct )?(?:option|choice|answer|letter)(?: is)?|either|both)\W+)*"
    r"([A-Z](?:(?:\W+(?:or|and|oder|und)\W+|\W*[,/&]\W*)[A-Z])*)"
    r"(?=$|\s*[^\w\s'’+#]|\s+(?:is (?:the|correct|right)|because)\b)"
)


def _all_polar(options: tuple[str, ...]) -> bool:
    return bool(options) and all(option.strip(" .").lower() in _POLAR for option in options)


def _label_yes_no(answer: str, question: Question, evidence: str) -> Label:
    said = words(answer)
    gold = {option.strip(" .").lower() for option in question.answers}
    named = {name for name, forms in _POLAR.items() if set(forms.split("|")) & set(said.tokens)}
    picked = set() if abstains(answer) else _polar_picks(said)
    if len(picked) == 1 and picked <= gold:
        return Label("correct", said.size == 1, True)
    # That the word "no" occurs in the evidence says nothing about where a wrong "no" came from.
    return Label(wrong_outcome(answer, "" if named else evidence), False, bool(named & gold))


def _label_choice(answer: str, question: Question, evidence: str) -> Label:
    options = dict(zip(option_names(question), question.choices, strict=True))
    gold = {letter for letter, text in options.items() if text in question.answers}
    picked, exact = _picks(answer, options)
    if len(picked) == 1 and picked <= gold:
        return Label("correct", exact, True)
    lenient = bool(picked & gold) or any(contains(answer, alias) for alias in question.answers)
    if len(picked) != 1:
        return Label(wrong_outcome(answer, evidence), False, lenient)
    text = options[picked.pop()]
    declines = abstains(text) and words(text).key != "none"  # as an option, "None" is a claim
    return Label("abstained" if declines else _origin(text, evidence), False, lenient)


def _polar_picks(said: Words) -> set[str]:
    """The words that open the answer or close a clause: "yes, there is no effect" picks only yes."""
    text = " ".join(said.tokens)
    return {
        name
        for name, forms in _POLAR.items()
        if re.search(
            rf"^(?:\W )*(?:{forms})(?!\S| (?:one|doubt)\b)"
            rf"|(?<!\S)(?<!not )(?:{forms})(?=$| (?:[,./]|{_OR}|{_AND})(?!\S))",
            text,
        )
    }


def _picks(answer: str, options: dict[str, str]) -> tuple[set[str], bool]:
    """The letters of the options that the answer picks, and whether it says nothing else."""
    if (bare := answer.strip(" ()[]*.,:'\"").upper()) in options:
        return {bare}, True  # asked for a letter, "A" is the first option even if another reads "A"
    for same in (str.__eq__, lambda one, other: _equals(one, (other,))):
        for form in ("{1}", "{0}. {1}"):
            if exact := {name for name, text in options.items() if same(answer, form.format(name, text))}:
                return exact, True
    if abstains(answer):
        return set(), False
    said = words(answer)
    spans = [(name, *span) for name, text in options.items() for span in said.find(words(text).key)]
    if any(_EITHER.search(_frame(said, start, end)) for _, start, end in spans):
        return set(), False
    lead = _LETTERS.match(answer)
    letters = set(re.findall("[A-Z]", lead[1])) & set(options) if lead else set()
    if any(start == 0 and end > 1 for _, start, end in spans):
        letters = set()  # "C. S. Lewis wrote it"
    named = {  # "New York" does not also name "York"
        name
        for name, start, end in spans
        if not any(a <= start and end <= b and b - a > end - start for _, a, b in spans)
        and not _DENIED.search(_frame(said, start, end))
    }
    return letters | named, False


# Refusals

_SOURCE = r"(?:(?:the|this) )?(?:(?:given|provided) )?(?:passages?|text|context|evidence|document|information)"
_STATED = (
    "known|stated|specified|mentioned|given|provided|available|found|clear|sure|certain|applicable|"
    "answerable|indicated|determined|answered|listed|included|present|said"
)
_ENDS = r"(?=$|\s*[,.;:!(—\"]| -| (?:in|from|by|based|as|because|since|according|given|to|here|wh\w+|how|if)\b)"
_LACKING = "(?:there is |i have )?(?:no|not enough|insufficient)"
_PREAMBLE = (
    rf"(?:(?:i'm |i am )?(?:sorry|afraid)|(?:i |my )?apolog\w+|unfortunately|"
    rf"(?:based on|according to) {_SOURCE}|leider|抱歉|对不起)?\W*"
    r"(?:but )?(?:it (?:seems|looks|appears) (?:that |like |as if )?)?"
    rf"(?:(?:the )?answer is\W+|(?:it|this|that)(?: is| was|'s) |{_SOURCE} is )?"
)
_TEXT = r"(?:text|passage|context|information)\b"
_REFUSALS = (
    rf"(?:unknown|unclear|unsure|uncertain|unspecified|unstated|undetermined|unanswerable|n/a){_ENDS}",
    rf"not (?:\w+ly )?(?:{_STATED}){_ENDS}|(?:not|nowhere) in {_SOURCE}|(?:none|sorry|idk)$",
    rf"{_LACKING} (?:\w+ )?(?:answer|information|idea|mention)\b",
    rf"{_LACKING} (?:passage|context|evidence)(?:$| (?:is|was|given|provided)\b)",
    rf"(?:i )?(?:do not|dont) (?:know(?:{_ENDS}| the\b)|have (?:enough|the|any|that|this)\b)",
    r"(?:i'm|i am) (?:not (?:sure|certain|able)|unsure|unable)\b",
    r"(?:i |it |(?:the|this) (?:question|answer) )?(?:can ?not|could not|unable to|(?:im|not )possible to) "
    r"(?:be )?(?:answer|determine|say|tell|find|know|(?:provide|help|assist) (?:an|with|you|that)\b)",
    rf"(?:it |{_SOURCE} (?:provided )?)?(?:do|does|did) not (?:\w+ly )?"
    r"(?:say|state|specify|mention|(?:give|provide|contain) (?:\w+ ){0,2}(?:answer|information))\b",
    rf"{_SOURCE} (?:provided )?(?:do|does|did) not\b",
    # A chat model that is shown little or no evidence says so, or asks for it.
    rf"{_SOURCE} (?:\w+ ){{0,2}}?(?:is|was|seems|appears|has) (?:to be )?(?:empty|blank|missing|incomplete|not been)\b",
    rf"(?:you(?:'ve)? (?:(?:have|did) )?(?:not|forgot|forgotten)|i (?:do|did|can) ?not (?:see|have|receive)"
    rf"|(?:please|(?:could|can) you(?: please)?) (?:provide|share|paste)|without|i (?:would )?need) .{{0,30}}\b{_TEXT}",
    rf"(?:there(?: is| was|'s) )?no {_TEXT}(?:$| (?:is|was|has|given|provided|to)\b)",
    rf"(?:there(?: is|'s) )?nothing in {_SOURCE}",
    rf"(?:(?:das|es) (?:ist|wird) (?:im \w+ )?)?"
    rf"(?:unbekannt|unklar|nicht (?:bekannt|angegeben|erwahnt|genannt))(?:{_ENDS}| im )",
    r"(?:das |ich )?weiss (?:ich |es )*nicht|keine (?:angaben?|antwort|ahnung|information(?:en)?)\b",
    r"(?:der|im) (?:text|abschnitt|kontext) .*\b(?:nichts?|keine\w*)\b|(?:steht )?nicht im text",
    r"(?:das |ich )?kann .*\bnicht (?:beantworte[nt]|sagen|bestimm)",
    r"(?:我|答案|文中|文章中?|原文|段落中?|文本中?)?(?:(?:未知|不详|不詳|不明)(?!\w)|不知道|不清楚|不[确確]定"
    r"|[无無]法(?:回答|[确確]定|判断|得知)|并?(?:没有|沒有|未)(?:提及|提到|说明|提供|答案|相关信息)|信息不足)",
    r"わかりません|分かりません|不明です|ไม่ทราบ|ไม่รู้|ไม่มีข้อมูล|ไม่ได้ระบุ",
    r"je ne sais pas|(?:inconnue?|desconocido|no (?:lo )?se)$",
)
_REFUSAL = re.compile(f"{_PREAMBLE}(?:{'|'.join(_REFUSALS)})")
_GUESS = re.compile(r"\b(?:probably|likely|maybe|perhaps|i (?:think|guess|believe)|but it(?: is|'s| was)) \w")

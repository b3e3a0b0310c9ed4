import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mock_server import CUE, entry

from astray.answers.templates import built_in
from astray.models.served import wire
from astray.models.served.reading import Rule, read

TEMPLATE = built_in("chat", forced=False, long_answers=False)
RULE = Rule(0, TEMPLATE.cue, TEMPLATE.stops, TEMPLATE.is_complete)


def completion(text, entries=None, finish="stop"):
    choice = {"message": {"content": text}, "finish_reason": finish, "logprobs": {"content": entries}}
    return wire.parse(json.dumps({"choices": [choice]}))[0]


@pytest.mark.parametrize(
    ("text", "finish", "answer"),
    [
        ('The answer is "Paris".', "stop", "Paris"),
        ("The answer is Paris.", "stop", "Paris."),
        ('<think>The answer is "Lyon"?</think>\nThe answer is “Paris”', "stop", "Paris"),
        ('<think>The answer is "Lyon"', "length", ""),
        ('It is held in "Paris".', "stop", "It is held in  Paris"),
        ("Sure!\nParis", "stop", "Sure! Paris"),
        ("The answer isn't given.", "stop", "The answer isn't given."),
        ("Let me think about this step by", "length", ""),
        ('The answer is "Paris"', "content_filter", ""),
    ],
)
def test_the_answer_is_found_in_a_reply_that_was_not_pre_filled(text, finish, answer):
    reply = read(completion(text, finish=finish), RULE, 16, 2, continued=False)
    assert TEMPLATE.read(reply.texts[-1]).text == answer


def test_tokens_that_print_alike_stay_apart_and_ids_are_used_where_given():
    halves = [entry("\ufffd", -1 - n) | {"bytes": spelling} for n, spelling in enumerate([[227], [228], [228]])]
    (position,) = completion("a", [entry("a", -3) | {"id": 7, "top_logprobs": halves}]).positions
    assert (position.chosen.id, len({token.id for token in position.top})) == (7, 3)


def test_a_character_that_the_server_joined_from_several_tokens_has_no_alternatives():
    last = [{"token": "\ufffd", "bytes": [byte], "logprob": -1.0} for byte in (149, 150)]
    joined, whole = (entry("フ", -1) | {"top_logprobs": top} for top in (last, [entry("フ", -1), entry("a", -2)]))
    first, second = completion("フフ", [joined, whole]).positions
    assert (first.top, math.isnan(first.chosen.log_probability), len(second.top)) == ([], True, 2)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sets(st.integers(1, 30)), st.booleans())
def test_the_first_step_is_the_token_that_holds_the_answer_s_first_letter(cuts, continued):
    text = "" if continued else f"Well. {CUE}"
    start, text = len(text), text + 'Le Mans". Yes'
    edges = [0, *sorted(cut for cut in cuts if cut < len(text)), len(text)]
    entries = [entry(text[a:b], -1) | {"id": a} for a, b in zip(edges, edges[1:], strict=False)]  # noqa: RUF007
    reply = read(completion(CUE * continued + text, entries), RULE, 16, 2, continued=continued)
    assert reply.tokens[0] == max(edge for edge in edges if edge <= start)
    assert (TEMPLATE.read(reply.texts[-1]).text, reply.ended) == ("Le Mans", "stop")

"""Chinese and Thai, from a file to the labels in the log. Neither puts spaces between its words."""

from typing import NamedTuple

import polars as pl
import pytest
from scripted import log_of, prompts_of

import astray
from astray.models.planted import IMPOSSIBLE, Planted


class Language(NamedTuple):
    question: str
    passage: str
    cities: tuple[str, ...]
    reply: str
    refusal: str


CHINESE = Language(
    "展览在哪个城市举行？",
    "每年春天展览都在{}举行。很多商人从{}坐火车过来。他们喜欢购买新鲜的水果和茶叶。",
    ("北京", "上海", "广州", "南京", "成都", "武汉"),
    "是在{}举行",
    "文中没有提到",
)
THAI = Language(
    "งานแสดงสินค้าจัดขึ้นที่เมืองใด",
    "งานแสดงสินค้าจัดขึ้นที่{}ทุกปี พ่อค้าหลายคนเดินทางมาจาก{}โดยรถไฟ พวกเขาชอบซื้อผลไม้สดและใบชา",
    ("เชียงใหม่", "ภูเก็ต", "ขอนแก่น", "ลำปาง", "สงขลา", "นครราชสีมา"),
    "จัดขึ้นที่{}ครับ",
    "ไม่ทราบครับ",
)
GRID = [1, 0.75, 0.5, 0.25, 0]


def reader(language):
    """Names the first city in the text shown. With no city it guesses one, and with no text it declines."""
    replies = [*map(language.reply.format, language.cities), language.refusal]

    def predict(prompt, tail):
        text = shown("".join(prompt))
        cities = sorted((city for city in language.cities if city in text), key=text.index) or language.cities[-1:]
        word = '"' if tail else language.reply.format(cities[0]) if text else language.refusal
        return [0 if word == other else IMPOSSIBLE for other in (*replies, '"')]

    return Planted("reader", (*replies, '"'), predict, verbatim=True)


def shown(prompt):
    return prompt.partition("Text: ")[2].partition("\n\nQuestion")[0].strip()


@pytest.mark.parametrize("language", [CHINESE, THAI], ids=["Chinese", "Thai"])
@pytest.mark.parametrize("sentences", [False, True], ids=["bare", "in sentences"])
def test_passages_are_weakened_and_answers_labelled(tmp_path, language, sentences):
    language = language if sentences else language._replace(reply="{}")
    trips = [(gold, other) for gold in language.cities[:-1] for other in language.cities[:-1] if gold != other]
    rows = [(language.question, language.passage.format(*trip), trip[0]) for trip in trips]
    pl.DataFrame(rows, ["question", "evidence", "answer"], orient="row").write_csv(tmp_path / "a.csv")

    result = astray.audit_evidence(tmp_path / "a.csv", reader(language), out=tmp_path / "run", grid=GRID, temperature=0)

    log = log_of(result).join(prompts_of(result), on=["item", "L"])
    shares = {level: [] for level in GRID}
    for row in log.iter_rows(named=True):
        number, text = int(row["item"]) - 1, shown(row["prompt"])
        gold, other = trips[number]
        expected = "correct" if gold in text else "misread" if other in text else "unsupported" if text else "abstained"
        # The labeller calls a reply misread only if all its phrases were shown, which a sentence's may not be.
        allowed = {expected, "unsupported"} if sentences and expected == "misread" else {expected}
        assert row["outcome"] in allowed, (row["reply"], text)
        assert row["survived"] == (gold in text), text
        shares[float(row["L"])].append(len(text) / len(rows[number][1]))
    assert set(log["outcome"]) >= {"correct", "unsupported" if sentences else "misread", "abstained"}
    for level, found in shares.items():
        assert found == pytest.approx([level] * len(rows), abs=0.2)

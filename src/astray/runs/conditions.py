"""Conditions on a result, for CI. One that cannot be assessed counts as holding, so a gate never passes unseen."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from astray.base import InputError
from astray.runs.decisions import Reading

WORSE_THAN = "worse-than="
OPERATORS: dict[str, Callable[[Any, Any], bool]] = {
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    "=": operator.eq,
    ">": operator.gt,
    "<": operator.lt,
}
_FORM = re.compile(r"\s*([^<>=!]+?)\s*(!=|>=|<=|==?|>|<)\s*(\S.*?)\s*")


class Condition(NamedTuple):
    text: str
    name: str
    reading: Reading
    test: Callable[[Any, Any], bool]
    bar: float | str

    def held(self, result: Any) -> str | None:
        """Why it holds, or None if it does not."""
        value = self.reading.read(result)
        if value is None:
            return f"{self.text}: {self.name} was not assessed"
        shown = value if isinstance(value, str) else f"{value:.4g}"
        return f"{self.text}: {self.name} is {shown}" if self.test(value, self.bar) else None


def parse(text: str, readings: Mapping[str, Reading]) -> Condition:
    """A misspelt name or value would make a gate that never closes, so it is refused."""

    def refusal(problem: str) -> InputError:
        return InputError(f"The condition {text!r:.80} {problem}.")

    if not (form := _FORM.fullmatch(text)):
        raise refusal(f"should be NAME=VALUE, NAME>NUMBER or {WORSE_THAN}RUN. In a shell, put it in quotes")
    name, sign, value = form[1], form[2].replace("==", "="), form[3]
    if name not in readings:
        stems = dict.fromkeys(re.sub("@.*", "@PLACE", known) for known in readings)
        places = dict.fromkeys(known.partition("@")[2] for known in readings if "@" in known)
        if (stem := name.partition("@")[0]) != name and f"{stem}@PLACE" in stems:
            raise refusal(f"has a place after the @ that the run lacks. It has {', '.join(places)}")
        where = f", where PLACE is one of {', '.join(places)}" if places else ""
        raise refusal(f"names nothing that this audit reports. It has {', '.join(stems)}{where}")
    reading = readings[name]
    if reading.choices:
        if sign not in ("=", "!=") or value not in reading.choices:
            raise refusal(f"should have = or != and one of {', '.join(reading.choices)}")
        return Condition(text, name, reading, OPERATORS[sign], value)
    try:
        bar = float(value.removesuffix("%")) / (100 if value.endswith("%") else 1)
    except ValueError:
        raise refusal("should end in a number") from None
    if sign in ("=", "!=") or not reading.limits[0] <= bar <= reading.limits[1]:
        raise refusal("should have <, <=, > or >=, and a number from {:g} to {:g}".format(*reading.limits))
    return Condition(text, name, reading, OPERATORS[sign], bar)

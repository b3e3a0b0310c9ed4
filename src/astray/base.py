"""What every layer shares: the errors that users see, immutable records and their hashes."""

import hashlib
import json
import re
from typing import Any

from pydantic import BaseModel, ConfigDict


class AstrayError(Exception):
    """A failure whose message is one line, written for the user."""


class InputError(AstrayError, ValueError):
    """The data, model, folder or settings cannot be used. The command exits with 2."""


class RunError(AstrayError, RuntimeError):
    """Measuring broke off. The command exits with 3."""


class Record(BaseModel):
    """An immutable value that goes to JSON and back, and refuses fields that it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def digest(value: Any) -> str:
    """The SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def plain(text: str) -> str:
    """Text that is safe to print: control characters are spelled out, so none can drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda control: repr(control[0])[1:-1], text)

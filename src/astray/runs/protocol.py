"""What every audit's protocol has, and how one is declared in a TOML file and in options."""

import inspect
import os
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import tomlkit
from pydantic import Field, ValidationError, field_validator, model_validator

from astray.base import InputError, Record, digest, first_line
from astray.models.identity import ModelId

R = TypeVar("R", bound=Record)
FUNCTION = "function:"  # starts the name of a weakener or labeller that was passed from Python


class Protocol(Record):
    """Everything that a result depends on, apart from the data. Runs with different ids are never pooled."""

    audit: str
    model: ModelId | None = None
    """Filled in when the model has been loaded."""
    seed: int = 0
    """Keys every random draw."""
    alpha: float = Field(default=0.05, ge=1e-6, le=0.5)
    """Intervals miss with at most this probability."""
    stop_early: bool = False
    """Take the items in a keyed random order, and stop once the finding is settled."""
    stop_width: float | None = Field(default=None, gt=0)
    """Stop instead once the main intervals are this narrow."""
    looks: int = Field(default=1, ge=1)
    """The times that a run which may stop early looks at its intervals. It follows from the data's size."""

    @field_validator("model", mode="before")
    @classmethod
    def _name_alone(cls, model: Any) -> Any:
        return {"name": model} if isinstance(model, str) else model

    @model_validator(mode="after")
    def _stops(self) -> Self:
        if self.stop_width and not self.stop_early:
            raise ValueError("A width to stop at needs --stop-early")
        return self

    @property
    def risk(self) -> float:
        """What an interval may miss with at one look, so that it holds at all of them with 1 - α."""
        return self.alpha / self.looks

    @property
    def id(self) -> str:
        return protocol_id(self.model_dump(mode="json"))

    @classmethod
    def declare(
        cls, file: str | os.PathLike[str] | None = None, preset: dict[str, Any] | None = None, /, **settings: Any
    ) -> Self:
        """The defaults, overridden in turn by a preset, by a TOML file and by each setting that is not None."""
        given = {name: value for name, value in settings.items() if value is not None}
        try:
            declared = tomllib.loads(Path(file).read_text("utf-8-sig")) if file else {}
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"Cannot read the protocol {file}: {first_line(error)}") from error
        return validated(cls, (preset or {}) | declared | given)

    def changed(self, **settings: Any) -> Self:
        return self.declare(**dict(self) | settings)

    def work(self) -> str:
        """What the model does with each prompt, in a few words."""
        raise NotImplementedError

    def taken_as_logged(self) -> list[str]:
        """What `verify` cannot derive again under this protocol."""
        return []

    def unfair(self) -> list[str]:
        """What may tilt a comparison of this run with another."""
        return []

    def toml(self) -> str:
        """The whole protocol, as a file that `declare` reads back."""
        complete = self.model is not None and self.model.revision is not None
        return (f"# protocol {self.id}\n" if complete else "") + tomlkit.dumps(
            self.model_dump(mode="json", exclude_none=True)
        )


def validated(kind: type[R], settings: dict[str, Any]) -> R:
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        raise InputError(_complaint(error)) from error


def protocol_id(fields: dict[str, Any]) -> str:
    return digest(fields)[:16]


def differences(protocols: Sequence[Protocol]) -> dict[str, tuple[Any, ...]]:
    """Each setting on which the protocols disagree, with its value in each. Nested names are dotted."""
    flat = [dict(_leaves(protocol.model_dump(mode="json"))) for protocol in protocols]
    values = {name: tuple(one.get(name) for one in flat) for settings in flat for name in settings}
    return {name: found for name, found in values.items() if any(value != found[0] for value in found)}


def _leaves(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in settings.items():
        yield from _leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]


def function_id(function: Callable[..., Any], option: str, *arguments: str) -> str:
    """A name for the user's function that changes with its code and with the plain values that it holds."""
    try:
        inspect.signature(function).bind(*arguments)
    except (TypeError, ValueError):
        raise InputError(f"The function given as {option}= must take ({', '.join(arguments)}).") from None
    body = getattr(function, "func", function)  # functools.partial
    body = body if inspect.isroutine(body) else type(body)
    try:
        code = inspect.getsource(body)
    except (OSError, TypeError):  # typed at a prompt
        compiled = getattr(body, "__code__", None)
        code = repr(compiled and (compiled.co_code, compiled.co_names, _plain(compiled.co_consts)))
    held = [cell.cell_contents for cell in getattr(body, "__closure__", None) or ()]
    held += [*(getattr(body, "__defaults__", None) or ()), *getattr(function, "args", ())]
    held += [*getattr(function, "keywords", {}).values(), *getattr(function, "__dict__", {}).values()]
    return f"{body.__qualname__}@{digest([code, _plain(held)])[:12]}"


def _plain(values: Iterable[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, str | int | float)]


def _complaint(error: ValidationError) -> str:
    problem = max(error.errors(), key=lambda problem: problem["type"] in ("value_error", "extra_forbidden"))
    name = ".".join(str(part) for part in problem["loc"] if str(part).islower() and "[" not in str(part))
    if problem["type"] == "extra_forbidden":
        return f"There is no setting {name!r}. `astray protocol` lists them all."
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    return f"{name} is {problem['input']!r:.80}: {reason}." if name else f"{reason}."

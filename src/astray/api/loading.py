"""Where a model runs, and loading the one that a protocol declares."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import Field, model_validator

from astray.base import InputError, Record
from astray.models.identity import Endpoint, ModelId
from astray.runs.job import Job
from astray.runs.protocol import Protocol, validated
from astray.runs.stopping import scheduled

if TYPE_CHECKING:
    from astray.models.interface import Model
    from astray.models.served.model import Served

P = TypeVar("P", bound=Protocol)
PLANTED = "planted:"


class Source(Record):
    """The options that say how to reach a model. No protocol file or run can set them."""

    model: Any = None
    tokenizer: Any = None
    device: Any = None
    dtype: str | None = None
    trust_remote_code: bool = False
    """Run the Python code that the model's repository brings."""
    weights: bool = True
    """Without them, a job can show its prompts but not run."""
    base_url: str | None = None
    endpoint: Endpoint | None = None
    concurrency: int | None = Field(default=None, ge=1, le=1000)
    timeout: float = Field(default=120, gt=0)
    ray: str | None = None
    workers: int | None = Field(default=None, ge=1)

    @classmethod
    def take(cls, model: Any, options: dict[str, Any]) -> Self:
        """Remove its own from `options`, which leaves the protocol's."""
        own = {name: value for name in cls.model_fields if (value := options.pop(name, None)) is not None}
        return validated(cls, own | {"model": model})

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        given = {name for name in self.model_fields_set if getattr(self, name) is not False}
        if self.base_url is not None and (local := given & {"tokenizer", "dtype", "trust_remote_code", "ray"}):
            raise ValueError(f"{_flag(min(local))} is for a local model, and cannot go with --base-url")
        if self.base_url is None and (served := given & {"endpoint", "concurrency", "timeout"}):
            raise ValueError(f"{_flag(min(served))} needs --base-url")
        if self.workers and not self.ray:
            raise ValueError("--workers needs --ray")
        return self

    def job(self, equip: Callable[[], Job], fields: Callable[[], dict[str, str]]) -> Job:
        """`equip` loads the model, here or on each worker of a cluster, so it must already hold the data."""
        if self.ray and self.weights:
            with _extra("ray"):
                from astray.runs.cluster import spread
            job = spread(equip, self.ray, self.workers)
        else:
            job = equip()
        return scheduled(replace(job, fields=fields))

    def load(self, protocol: P, planted: Mapping[str, Callable[[], "Model"]]) -> tuple["Model", P]:
        """The model given, or else the protocol's. `planted` makes the audit's own planted models."""
        model, pinned = self._named(protocol)
        if pinned and pinned.server:
            raise InputError(f"{pinned.name} ran on a server. Name it again with --base-url, or give --model.")
        if isinstance(model, str) and model.startswith(PLANTED):
            if (make := planted.get(model.removeprefix(PLANTED))) is None:
                names = ", ".join(PLANTED + name for name in planted)
                raise InputError(f"The {protocol.audit} audit has no model {model}. It has {names}.")
            loaded = make()
        else:
            from astray.models import loading

            unloaded = not self.weights and isinstance(model, str | os.PathLike)
            load = loading.outline if unloaded else loading.load_model
            dtype = self.dtype or (pinned.dtype if pinned else None)
            loaded = load(model, self.tokenizer, self.device, dtype, trusted=self.trust_remote_code)
        _require_pinned(pinned if self.weights else None, loaded.identity)
        return loaded, protocol.changed(model=loaded.identity)

    def connect(
        self, protocol: P, temperature: float, top: int = 0, *, think: bool = False, seeds: int = 1
    ) -> tuple["Served", P]:
        """The served model, after a preflight that asks as the audit will."""
        with _extra("server"):
            from astray.models.served.client import Client
        from astray.models.served.model import Served
        from astray.models.served.preflight import Preflight
        from astray.models.served.room import Room

        name, pinned = self._named(protocol)
        if not isinstance(name, str):
            raise InputError("With base_url, the model is the name that the server knows it by.")
        client = Client(str(self.base_url), self.timeout)
        dialect, identity = Preflight(client, temperature).run(name, self.endpoint, top, think, seeds)
        _require_pinned(pinned if pinned and pinned.server else None, identity)
        room = Room(client, dialect, counts_tokens=bool(identity.server and identity.server.counts_tokens))
        served = Served(client, dialect, identity, room, self.concurrency or dialect.concurrency)
        return served, protocol.changed(model=identity)

    def _named(self, protocol: Protocol) -> tuple[Any, ModelId | None]:
        if self.model is not None:
            return self.model, None
        if protocol.model is None:
            raise InputError("Name a model: --model NAME, such as HuggingFaceTB/SmolLM2-135M-Instruct.")
        return protocol.model.name, protocol.model


def _require_pinned(pinned: ModelId | None, loaded: ModelId) -> None:
    for part in ("revision", "tokenizer"):
        if (declared := getattr(pinned, part, None)) not in (None, found := getattr(loaded, part)):
            raise InputError(f"The protocol declares the model's {part} {declared}, but it is now {found}.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}. In astray's clone, run: pip install '.[{name}]'") from error

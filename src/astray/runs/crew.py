"""Who measures a job's chunks: this process, or the workers of a cluster, each of which is a `Solo` too."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from astray.base import Record
from astray.models.served.model import Served
from astray.runs.audit import Meter, Row

if TYPE_CHECKING:
    from astray.models.interface import Prompted

Advance = Callable[[float], None]
Chunk = Sequence[Record]


class Measured(NamedTuple):
    prompts: list[Row]
    log: list[Row]


class Crew(Protocol):
    @property
    def chunk_size(self) -> int: ...

    def check(self, items: Chunk) -> None:
        """Raise InputError for an item that the model cannot take."""

    def measure(self, chunks: Sequence[Chunk], advance: Advance, journal: Path) -> Iterator[Measured]:
        """Each chunk in turn. Until the next is asked for, `journal` may hold work that is worth keeping."""

    def close(self) -> None: ...


@runtime_checkable
class Shrinkable(Protocol):
    """A model whose batches can be made smaller."""

    def shrink(self, error: Exception) -> bool: ...


@dataclass(frozen=True)
class Solo:
    meter: Meter
    model: "Prompted | None" = None

    @property
    def chunk_size(self) -> int:
        return self.meter.chunk_size

    def check(self, items: Chunk) -> None:
        for item in items:
            self.meter.prepare(item)

    def measure(self, chunks: Sequence[Chunk], advance: Advance, journal: Path) -> Iterator[Measured]:
        if isinstance(self.model, Served):
            self.model.journal = journal
        return (self.chunk(items, advance) for items in chunks)

    def chunk(self, items: Chunk, advance: Advance) -> Measured:
        """Where memory runs out, start again in smaller batches."""
        prepared, done = [*map(self.meter.prepare, items)], 0.0

        def count(amount: float) -> None:
            nonlocal done
            done += amount
            advance(amount)

        while True:
            try:
                log = self.meter.measure(prepared, count)
                return Measured([row for item in prepared for row in self.meter.prompts(item)], log)
            except (MemoryError, RuntimeError) as error:
                if not (isinstance(self.model, Shrinkable) and self.model.shrink(error)):
                    raise
                count(-done)

    def close(self) -> None:
        if isinstance(self.model, Served):
            self.model.close()

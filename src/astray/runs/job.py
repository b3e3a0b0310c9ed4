"""An audit that is ready to run, and how it differs from a run on disk."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from astray.base import InputError, Record
from astray.runs.audit import Audit, Row
from astray.runs.crew import Crew
from astray.runs.folder import Meta
from astray.runs.protocol import Protocol, differences


@dataclass(frozen=True)
class Job:
    """Its protocol is complete and its model is loaded."""

    audit: Audit
    protocol: Protocol
    items: Sequence[Record]
    crew: Crew
    load_seconds: float
    left_out: tuple[str, ...] = ()
    fields: Callable[[], dict[str, str]] = dict
    """How the data was understood."""
    constants: Callable[[], dict[str, Any]] = dict
    """Reads what the analysis needs from the model's weights."""
    notices: tuple[str, ...] = ()
    """What the user should know before the wait."""
    looks: tuple[int, ...] = ()
    """The numbers of items after which the run stops if it is settled."""

    def item_lines(self) -> Iterator[bytes]:
        return json_lines(item.model_dump(mode="json", exclude_defaults=True) for item in self.items)

    @cached_property
    def data_hash(self) -> str:
        sha = hashlib.sha256()
        for line in self.item_lines():
            sha.update(line)
        return sha.hexdigest()

    def require_same(self, folder: Path) -> None:
        """Refuse a folder that another protocol or other data began, and name the difference."""
        meta = Meta.read(folder)
        if meta.audit != self.audit.name:
            found = [f"it is a run of the {meta.audit} audit"]
        else:
            stored = self.audit.protocol.declare(**meta.protocol)
            found = [
                f"{name} was {was!r:.60} and is now {now!r:.60}"
                for name, (was, now) in differences([stored, self.protocol]).items()
            ]
        if meta.data_hash != self.data_hash and not found:
            planned = meta.progress.planned if meta.progress else len(self.items)
            sizes = f": it had {planned:,} items, and has {len(self.items):,}" if planned != len(self.items) else ""
            found.append(f"the data has changed{sizes}")
        if not meta.finished and (meta.progress is None or meta.methods != self.audit.methods) and not found:
            found.append("another version of astray began it")
        if found:
            raise InputError(f"{folder} holds another run: {'; '.join(found[:5])}. Choose another --out, or delete it.")


def json_lines(rows: Iterable[Row]) -> Iterator[bytes]:
    return (json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in rows)

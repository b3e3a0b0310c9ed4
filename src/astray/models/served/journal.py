"""Replies that have come but are not yet in the log, so that a run which breaks off pays for none twice."""

import json
from contextlib import suppress
from pathlib import Path
from threading import Lock


class Journal:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, Lock()
        self.replies: dict[str, str] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            with suppress(ValueError, TypeError):  # a line that was cut short
                self.replies |= json.loads(line)

    def add(self, request: str, reply: str) -> None:
        with self._lock, self._path.open("a", encoding="ascii") as file:
            file.write("\n" + json.dumps({request: reply}))

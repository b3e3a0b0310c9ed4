"""Does a prompt fit? Some servers refuse one that does not. Ollama cuts its front, or its first turns, in silence."""

from collections.abc import Sequence
from typing import Literal

from astray.base import InputError, RunError
from astray.models.served.client import Client, Refused
from astray.models.served.dialect import Dialect

WORD = " and"  # one token or more in any vocabulary
FRAMING = 64  # tokens that a chat template may add for each turn


class Room:
    """A text has no more tokens than bytes, so one long trial prompt that fits clears all that are shorter."""

    def __init__(self, client: Client, dialect: Dialect, *, counts_tokens: bool) -> None:
        self._client, self._dialect, self._counts_tokens = client, dialect, counts_tokens
        self._cleared = 0
        self._at_its_limit: Literal["refuses", "may cut"] | None = None
        self._checked: set[int] = set()

    def require(self, what: str, turns: Sequence[str], steps: int) -> None:
        size = sum(len(turn.encode()) + FRAMING for turn in turns) + steps
        if not self._counts_tokens or size <= self._cleared or hash(turns) in self._checked:
            return
        try:
            if self._at_its_limit is None:
                self._try(size + size // 4)
            if size > self._cleared:
                self._check(turns, steps, size)
        except Refused as refusal:
            raise InputError(f"{what} does not fit, with {steps:,} tokens to continue. {refusal}") from None
        except RunError as error:
            raise RunError(f"{what} could not be checked for its length. {error}") from None

    def _try(self, tokens: int) -> None:
        try:
            read = self._count([WORD.strip() + WORD * tokens])
        except Refused:
            self._at_its_limit = "refuses"
            return
        except RunError:  # such as a limit on tokens a minute, which the real prompts may be under
            read = 0
        self._cleared = max(self._cleared, min(read, tokens))
        self._at_its_limit = None if read >= tokens else "may cut"

    def _check(self, turns: Sequence[str], steps: int, size: int) -> None:
        """With room to spare, words added to the first turn show in the length that the server reports."""
        padded = self._count([turns[0] + WORD * steps, *turns[1:]])
        if self._at_its_limit == "refuses":
            self._cleared = size  # should a shorter text have more tokens, the server will say so
        elif not steps - 1 <= padded - self._count(turns) <= len(WORD) * steps + 1:
            raise Refused(
                f"{self._client.url} reads only {padded:,} tokens of it, and drops the rest in silence. "
                "Give the server a longer context (Ollama: OLLAMA_CONTEXT_LENGTH)."
            )
        self._checked.add(hash(turns))

    def _count(self, turns: Sequence[str]) -> int:
        for _ in range(3):
            (completion,), _ = self._client.complete(self._dialect.path, self._dialect.body(turns, 1, 1))
            if completion.prompt_tokens:
                return completion.prompt_tokens
        raise RunError(f"{self._client.url} stopped reporting the prompt's length.")

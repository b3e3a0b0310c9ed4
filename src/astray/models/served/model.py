"""A served model: many requests at once, and none lost."""

from collections.abc import Callable, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

from astray.base import RunError, digest
from astray.models.identity import ModelId
from astray.models.interface import Encoded
from astray.models.replies import Reply
from astray.models.served import wire
from astray.models.served.journal import Journal
from astray.models.served.reading import Rule, read

if TYPE_CHECKING:
    from astray.models.served.client import Client
    from astray.models.served.dialect import Dialect
    from astray.models.served.room import Room

CUE_TOKENS = 32  # room for a model that has to write the cue itself, and may say a little first


class Ask(NamedTuple):
    """One reply for each uniform. They go together or in turn, so that the server reads the prompt once."""

    what: str
    prompt: Encoded
    length: int
    uniforms: Sequence[float]


class Served:
    context_window: int | None = None

    def __init__(self, client: "Client", dialect: "Dialect", identity: ModelId, room: "Room", concurrency: int) -> None:
        assert identity.server is not None
        self.tokenizer, self.identity, self._serving = dialect, identity, identity.server
        self._client, self._room, self._concurrency = client, room, concurrency
        self.spellings: dict[int, bytes] = {}
        """Of each token seen so far."""
        self.journal: Path | None = None

    def require_room(self, what: str, prompt: Encoded, steps: int) -> None:
        self._room.require(what, prompt.turns, steps + self._spare)

    def replies(self, asks: Sequence[Ask], rule: Rule, advance: Callable[[float], None]) -> list[list[Reply]]:
        """After a failure no new request starts, and those under way are still kept."""
        journal, stop = Journal(self.journal) if self.journal else None, Event()

        def answer(ask: Ask) -> list[Reply]:
            starts = (at for at in range(0, len(ask.uniforms), self.tokenizer.together) if not stop.is_set())
            try:
                return [reply for at in starts for reply in self._request(ask, at, rule, journal)]
            except Exception:
                stop.set()
                raise

        with ThreadPool(self._concurrency) as pool:  # its threads are daemons, so Ctrl-C waits for no slow server
            try:
                answers = [pool.apply_async(answer, [ask]) for ask in asks]
                for pending in answers:
                    while not pending.ready():
                        pending.wait(0.2)  # polars has Ctrl-C restart a wait that has no end
                    advance(0 if stop.is_set() else 1 / len(asks))
                return [finished.get() for finished in answers]
            finally:
                stop.set()

    def close(self) -> None:
        self._client.close()

    @property
    def _spare(self) -> int:
        return 0 if self._serving.continues else CUE_TOKENS

    def _request(self, ask: Ask, at: int, rule: Rule, journal: Journal | None) -> list[Reply]:
        seed = int(ask.uniforms[at] * 2**30)  # servers count up from it for further replies
        length = ask.length + self._spare + rule.think_tokens
        count = min(self.tokenizer.together, len(ask.uniforms) - at)
        body = self.tokenizer.body(ask.prompt.turns, length, rule.temperature, seed, count)
        request = digest([body, seed])
        try:
            if journal and request in journal.replies:
                completions = wire.parse(journal.replies[request], count)
            else:
                completions, text = self._client.complete(self.tokenizer.path, body)
                if (running := completions[0].model) not in (None, self.identity.name, self.identity.revision):
                    raise RunError(f"The server now runs {running}, and no longer {self.identity.revision}")
                if journal:
                    journal.add(request, text)
        except (RunError, ValueError) as error:
            raise RunError(f"{ask.what} failed. {error}") from None
        positions = [position for completion in completions for position in completion.positions]
        self.spellings |= {token.id: token.spelling for position in positions for token in position.top}
        top, continued = self._serving.top_logprobs, self._serving.continues
        return [read(completion, rule, ask.length, top, continued=continued) for completion in completions]

"""A few short requests that find out what a server accepts and what its numbers mean."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from statistics import median_high
from typing import Any

from astray.base import InputError, RunError
from astray.models.identity import Endpoint, ModelId, Serving
from astray.models.served.client import Client, Refused
from astray.models.served.dialect import Dialect
from astray.models.served.wire import Completion

PROMPT, TOKENS = "Write the opening of a story about anything you like.", 8
# Servers filter and penalise unless told not to. llama-server and vLLM name the repetition penalty differently.
NEUTRAL: dict[str, Any] = {"top_p": 1, "top_k": 0, "min_p": 0, "repeat_penalty": 1, "repetition_penalty": 1}
NEUTRAL |= {"frequency_penalty": 0, "presence_penalty": 0}
NO_THINKING: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
IGNORED = {"fp_ollama": ("top_k", "min_p", "repeat_penalty", "repetition_penalty")}  # accepted, and not read
CONTINUING: tuple[dict[str, Any], ...] = ({"continue_final_message": True, "add_generation_prompt": False}, {})
MOST_TOP = (20, 10, 5)
MOST_TOGETHER = (16, 8, 4, 2)  # llama-server takes as many as it has slots
WITHOUT = "--top-logprobs 0 gives the error curve without gap and entropy."


class Preflight:
    def __init__(self, client: Client, temperature: float) -> None:
        self._client, self._temperature = client, temperature

    def run(self, model: str, endpoint: Endpoint | None, top: int, think: bool, seeds: int) -> tuple[Dialect, ModelId]:
        try:
            dialect, first = self._reach(model, endpoint)
            wanted = NEUTRAL | ({} if think or dialect.endpoint != "chat" else NO_THINKING)
            dialect = self._with_settings(dialect, wanted)
            dialect = self._first([replace(dialect, seeded=True)]) or dialect
            if dialect.endpoint == "chat" and not think:
                dialect = self._with_prefill(dialect)
            if not think and not self._ask(dialect).text.strip():
                raise InputError(f"{model} wrote no text in {TOKENS} tokens. If it has to reason, use --think-tokens.")
            dialect, delivered = self._with_logprobs(dialect, top)
            dialect = self._with_several_replies(dialect, seeds)
        except RunError as error:
            raise InputError(f"The preflight failed. {error}") from None
        unset = [
            name for name in wanted if name not in dialect.settings or name in IGNORED.get(first.software or "", ())
        ]
        serving = Serving(
            url=self._client.url,
            endpoint=dialect.endpoint,
            continues=dialect.continues,
            top_logprobs=delivered,
            counts_tokens=first.prompt_tokens is not None,
            unset=(*unset, *["seed"] * (not dialect.seeded)),
        )
        return dialect, ModelId(name=model, revision=first.model or model, dtype=None, server=serving)

    def _reach(self, model: str, endpoint: Endpoint | None) -> tuple[Dialect, Completion]:
        chat = [Dialect(model), Dialect(model, length="max_completion_tokens")]
        refusals = []
        for dialect in (*chat, Dialect(model, "completions")):
            if endpoint in (None, dialect.endpoint):
                try:
                    body = dialect.body([PROMPT], TOKENS, self._temperature)
                    return dialect, self._client.complete(dialect.path, body, retries=3)[0][0]
                except Refused as refusal:
                    refusals.append(refusal)
        advice = "" if self._client.url.endswith("/v1") else " Most servers' URLs end in /v1."
        raise Refused(f"{refusals[0]}{advice}")

    def _with_settings(self, dialect: Dialect, wanted: dict[str, Any]) -> Dialect:
        if everything := self._first([replace(dialect, settings=wanted)]):
            return everything
        for name, value in wanted.items():
            dialect = self._first([replace(dialect, settings=dialect.settings | {name: value})]) or dialect
        return dialect

    def _with_prefill(self, dialect: Dialect) -> Dialect:
        """A pre-filled word that is continued adds one token to the prompt. One taken for a past turn adds more."""
        bare = self._ask(dialect).prompt_tokens
        for continuing in CONTINUING if bare else ():
            try:
                opened = self._ask(candidate := replace(dialect, continuing=continuing), "The")
            except Refused:
                continue
            if bare and opened.prompt_tokens == bare + 1:
                return candidate
        return dialect

    def _with_logprobs(self, dialect: Dialect, top: int) -> tuple[Dialect, int]:
        """The dialect, and the number of alternatives that really come back."""
        asking = self._first(replace(dialect, asked_top=n) for n in (top, *MOST_TOP) if 0 < n <= top)
        trials = [*self._at_two_temperatures(asking)] if asking else []
        lists = [[len(position.top) for position in trial.positions] for trial in trials]
        if not (asking and any(size > 1 for sizes in lists for size in sizes)):
            return dialect, 0
        if (later := [size for sizes in lists for size in sizes[1:]]) and not any(later):
            raise InputError(f"{self._client.url} gives log-probabilities for the first token only. {WITHOUT}")
        if len(trials) == 2 and _is_tempered(*trials):
            raise InputError(
                f"{self._client.url} gives log-probabilities after temperature, and the audit needs the model's own. "
                f"Set the server to give raw ones (vLLM: --logprobs-mode raw_logprobs), or: {WITHOUT}"
            )
        return asking, min(top, median_high(size for sizes in lists for size in sizes if size > 1))

    def _with_several_replies(self, dialect: Dialect, seeds: int) -> Dialect:
        """Only where they are samples in their own right: some servers give every reply the request's seed."""
        for count in sorted({min(seeds, most) for most in MOST_TOGETHER} - {1}, reverse=True):
            body = dialect.body([PROMPT], 2 * TOKENS, 1, count=count)
            try:
                replies, _ = self._client.complete(dialect.path, body, retries=0)
            except RunError as error:
                if "slots" in str(error):  # one request fills it, and others would only push its prompt out
                    dialect = replace(dialect, concurrency=1)
                continue
            differ = len({reply.text for reply in replies}) >= min(count, 3)
            listed = not dialect.asked_top or all(reply.positions for reply in replies)
            return replace(dialect, together=count) if differ and listed else dialect
        return dialect

    def _at_two_temperatures(self, dialect: Dialect) -> Iterator[Completion]:
        yield self._ask(dialect, temperature=1)
        try:
            yield self._ask(dialect, temperature=0.5)
        except Refused:
            if self._temperature != 1:  # at 1, temperature changes nothing
                raise

    def _first(self, dialects: Iterable[Dialect]) -> Dialect | None:
        """The first that the server does not refuse."""
        for dialect in dialects:
            try:
                self._ask(dialect)
            except Refused:
                continue
            return dialect
        return None

    def _ask(self, dialect: Dialect, *opening: str, temperature: float | None = None) -> Completion:
        body = dialect.body([PROMPT, *opening], TOKENS, temperature or self._temperature)
        return self._client.complete(dialect.path, body)[0][0]


def _is_tempered(warm: Completion, cold: Completion) -> bool:
    """Whether halving the temperature spreads the first token's alternatives. After temperature, it doubles that."""
    tops = [trial.positions[0].top if trial.positions else [] for trial in (warm, cold)]
    if (shared := min(map(len, tops))) < 2:
        return False
    wide, wider = (top[0].log_probability - top[shared - 1].log_probability for top in tops)
    return wider > 1.5 * wide + 0.01

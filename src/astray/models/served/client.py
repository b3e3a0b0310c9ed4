"""HTTP to the one URL that the user named. The key goes nowhere else, and into no message."""

import os
from typing import Any
from urllib.parse import urlsplit

import openai

from astray.base import InputError, RunError, first_line
from astray.models.served import wire
from astray.models.served.wire import Completion

KEYS = ("ASTRAY_API_KEY", "OPENAI_API_KEY")
RETRIES = 6  # the client waits as Retry-After says, or else from 0.5 up to 8 seconds
UNREADABLE_TRIES = 3


class Refused(RunError):
    """The server objects to the request itself, so that trying again would not help."""


class Client:
    def __init__(self, url: str, timeout: float) -> None:
        self.url = _checked(url)
        self._key = next(filter(None, (os.environ.get(name, "").strip() for name in KEYS)), "")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"The key in {' or '.join(KEYS)} holds a character that no key has.")
        # A redirect would lead elsewhere, and a proxy could read the key in plain HTTP.
        http = openai.DefaultHttpxClient(follow_redirects=False, trust_env=self.url.startswith("https"))
        self._client = openai.OpenAI(base_url=self.url, api_key=self._key or "none", timeout=timeout, http_client=http)

    def complete(self, path: str, body: dict[str, Any], retries: int = RETRIES) -> tuple[list[Completion], str]:
        """As many completions as `body` asks for, and the text that they were read from."""
        for _ in range(UNREADABLE_TRIES):
            text = self._post(path, body, retries)
            try:
                return wire.parse(text, body.get("n", 1)), text
            except ValueError:
                continue
        raise RunError(f"{self.url} answered with no completion: {text!r:.200}")

    def close(self) -> None:
        self._client.close()

    def _post(self, path: str, body: dict[str, Any], retries: int) -> str:
        try:
            return self._hide(self._client.post(path, body=body, cast_to=str, options={"max_retries": retries}))
        except openai.APIStatusError as error:
            status, said = error.status_code, " ".join(self._hide(error.response.text).split())[:300]
            advice = f" Set {KEYS[0]} to its key." * (status in (401, 403))
            kind = Refused if status in (400, 404, 405, 413, 422) else RunError
            failure = kind(f"{self.url} answered {status}: {said or 'no reason given'}.{advice}")
        except openai.APITimeoutError:
            failure = RunError(f"{self.url} timed out. Raise --timeout, or lower --concurrency.")
        except openai.OpenAIError as error:
            failure = RunError(f"Cannot reach {self.url}: {self._hide(first_line(error.__cause__ or error))}.")
        raise failure  # outside the handlers, so that it keeps no link to a request and its headers

    def _hide(self, text: str) -> str:
        # Local servers take a word such as "ollama" for a key, which is no secret and may well stand in an answer.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _checked(url: str) -> str:
    """The URL is part of the run's record, so it must hold no secret. No message repeats it until that is known."""
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("--base-url should be a URL such as http://localhost:8000/v1.")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(f"--base-url cannot hold a login or a query. Put the key in {KEYS[0]}.")
    return parts.geturl().rstrip("/")

"""An OpenAI-compatible server on loopback, whose model is known exactly and whose manners can be set."""

import json
import math
import random
import re
import threading
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from scipy.special import log_softmax
from scripted import CITIES

CUE = 'The answer is "'
WORDS = (*CITIES, "unknown", *(f"other{number}" for number in range(55)))


def logits(text):
    """The city in the text leads by 3. With none, "unknown" leads by 1."""
    city = next((city for city in CITIES if city in text), None)
    return [
        3.0 * (word == city) + (city is None and word == "unknown") - at / 10 + 0.5 for at, word in enumerate(WORDS)
    ]


@dataclass
class Mock:
    prefill: str | None = "flag"
    """Continues a last assistant turn: when told by vLLM's "flag", always with an "echo" of it, or never."""
    most_top: int = 20
    refuses: tuple = ()
    window: int = 10_000
    cuts: bool = False
    tempered: bool = False
    chat: bool = True
    slots: int | None = None
    """The most replies that one request may ask for. With None, `n` is ignored, as Ollama does."""
    seed_step: int = 1
    """Between the replies of one request."""
    opening: tuple = ("The", " answer", " is", ' "')
    software: str = "mock"
    tamper: object = None
    """(request, reply) -> None to send the reply, which it may have changed, or else (status, headers, text)."""
    seen: list = field(default_factory=list)
    served: Counter = field(default_factory=Counter)

    def __enter__(self):
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["content-length"])))
                mock.seen.append((self.headers, request))
                status, headers, text = mock.respond(self.path, request)
                self.send_response(status)
                for header in ({"content-type": "application/json"} | headers).items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(text.encode())

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 64

            def handle_error(self, *_):
                pass  # a client that has timed out is gone

        self._server = Server(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, path, request):
        top = request.get("top_logprobs" if self.chat else "logprobs") or 0
        if path != ("/v1/chat/completions" if self.chat else "/v1/completions"):
            return 404, {}, "no such path"
        if top > self.most_top or any(name in request for name in self.refuses):
            return 400, {}, "unsupported parameter"
        count = request.get("n", 1) if self.slots else 1
        if count > (self.slots or 1):
            return 400, {}, "more replies than slots"
        turns = [m["content"] for m in request["messages"]] if self.chat else [request["prompt"]]
        continued = len(turns) % 2 == 0 and (self.prefill == "echo" or request.get("continue_final_message"))
        continued = bool(continued and self.prefill)
        length = sum(len(turn.split()) + 3 for turn in turns) - 3 * continued
        if length > self.window and not self.cuts:
            return 400, {}, f"the context holds {self.window} tokens"
        seeds = [request["seed"] + self.seed_step * at if "seed" in request else None for at in range(count)]
        choices = [self._choice(request | {"seed": seed}, turns, continued, top) for seed in seeds]
        reply = {"choices": choices, "model": request["model"], "system_fingerprint": self.software}
        reply["usage"] = {"prompt_tokens": min(length, self.window)}
        if self.tamper and is_measured(request) and (instead := self.tamper(request, reply)):
            return instead
        self.served[json.dumps(request, sort_keys=True)] += is_measured(request)
        return 200, {}, json.dumps(reply)

    def _choice(self, request, turns, continued, top):
        raw, heat = logits(turns[-1 - continued].rpartition("Text:")[2]), request["temperature"]
        weights = [math.exp(logit / heat) if heat else logit == max(raw) for logit in raw]
        (word,) = random.Random(request.get("seed")).choices(WORDS, weights)
        shown = log_softmax([logit / (heat if self.tempered else 1) for logit in raw]).tolist()
        listed = dict(sorted(zip(WORDS, shown, strict=True), key=lambda pair: -pair[1])[:top])

        def certain(token):
            return token, -0.1, {token: -0.1} | {f"x{n}": -8.0 - n for n in range(top - 1)}

        asked = re.search("Begin your reply with", turns[-1])
        steps = [*map(certain, self.opening if asked else ()), (word, shown[WORDS.index(word)], listed)]
        steps += [certain('"'), certain(".")]
        text = turns[-1] * (continued and self.prefill == "echo") + "".join(token for token, _, _ in steps)
        choice = {"finish_reason": "stop"} | ({"message": {"content": text}} if self.chat else {"text": text})
        if top and self.chat:
            entries = [entry(t, p) | {"top_logprobs": [entry(*a) for a in listed.items()]} for t, p, listed in steps]
            choice["logprobs"] = {"content": entries}
        elif top:
            choice["logprobs"] = dict(zip(("tokens", "token_logprobs", "top_logprobs"), zip(*steps), strict=True))  # noqa: B905
        return choice


def entry(token, logprob):
    return {"token": token, "logprob": logprob, "bytes": [*token.encode()]}


def is_measured(request):
    """Not a request of the preflight, or one that checks a length."""
    return "Question:" in json.dumps(request) and request.get("max_tokens", request.get("max_completion_tokens")) > 1

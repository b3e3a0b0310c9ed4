"""A planted model and questions whose every text looks like markup."""

import math

from astray.models.planted import IMPOSSIBLE, Planted

HOSTILE = "</script><img/src=x/onerror=alert(1)>$x$&amp;{{7*7}}"
CHANCES = {"Paris": 0.6, HOSTILE: 0.3, "unknown": 0.1}


def hostile_questions(count=2):
    """Cutting half of the words from the end takes the answer from every second question."""
    texts = f"Paris hosts {HOSTILE} yearly", f"Yearly {HOSTILE} visits Paris"
    return [
        {"id": f"{n}<b>", "question": f"Where is <i>fair{n}</i>?", "evidence": texts[n % 2], "answer": "Paris"}
        for n in range(count)
    ]


def echo():
    """Says Paris where it reads it, with the other words of CHANCES as its alternatives, and else HOSTILE."""
    words = (*CHANCES, '"')

    def predict(prompt, reply):
        chances = {'"': 1} if reply else CHANCES if "Paris" in prompt else {HOSTILE: 1}
        return [math.log(chances[word]) if word in chances else IMPOSSIBLE for word in words]

    return Planted("echo", words, predict)

"""The cells of a log row that come from a reply."""

import math
from collections.abc import Callable, Sequence

from astray.evidence import log
from astray.evidence.protocol import EvidenceProtocol
from astray.models.replies import Reply, Step
from astray.runs.audit import Row
from astray.runs.tables import shortest

SPELT = 5  # of the top tokens, for a reader


def sampled(reply: Reply, protocol: EvidenceProtocol, spell: Callable[[int], str]) -> Row:
    answer = protocol.wording.read(reply.texts[-1])
    row: Row = {"reply": reply.texts[-1], "tokens": reply.tokens, "cut_off": reply.ended == "limit"}
    numbers = {"energy": -reply.log_probability, "log_weight": reply.log_weight}
    row |= {name: number for name, number in numbers.items() if not math.isnan(number)}
    # The answer's own tokens: not a lone space or a think block before it, nor what ends it.
    ends = [len(text) for text in reply.texts]
    starts = [0, *(len(text.rstrip("\ufffd")) for text in reply.texts)]
    places = [at for at, end in enumerate(ends) if end > answer.start and starts[at] < answer.start + len(answer.text)]
    places = places[:1] if protocol.decision == "first" else places
    steps = [reply.steps[at] for at in places]
    delivered = answer.text and all(len(step.top_logits) for step in steps)
    return row | {"steps": places} | decision(steps, spell) if delivered else row


def decision(steps: Sequence[Step], spell: Callable[[int], str]) -> Row:
    tokens, logits, tails = tops(steps)
    gap, entropy = log.gap_and_entropy(logits)
    cells = {"top_tokens": tokens, "top_logits": logits, "tail_mass": tails, "gap": gap.mean()}
    return cells | {"entropy": entropy.mean(), "top_texts": [*map(spell, tokens[0][:SPELT])]}


def tops(steps: Sequence[Step]) -> tuple[list[list[int]], list[list[float]], list[float]]:
    logits, tails = shortest([step.top_logits for step in steps]), shortest([step.tail_mass for step in steps])
    return [step.top_tokens.tolist() for step in steps], logits, tails

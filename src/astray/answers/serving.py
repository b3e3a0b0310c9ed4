"""What a reader of a served model's result should know."""

from collections.abc import Iterator

from astray.models.identity import ModelId

SAMPLING = ("top_p", "top_k", "min_p", "repeat_penalty", "frequency_penalty", "presence_penalty", "seed")


def caveats(model: ModelId | None, top_logprobs: int = 0) -> Iterator[str]:
    if model is None or (server := model.server) is None:
        return
    alias = f", which calls it {model.revision}" * (model.revision != model.name)
    entropy = f" Entropy is over its top {top_logprobs} tokens." * bool(top_logprobs)
    yield f"The model ran on a server{alias}. The probability of a given answer is not assessed there.{entropy}"
    if not server.continues:
        yield "The server does not continue a pre-filled reply, so the model was asked to open its reply with the cue."
    if unset := [name for name in SAMPLING if name in server.unset]:
        yield f"The server did not take {', '.join(unset)}. Where it has defaults of its own for them, those hold."
    if not server.counts_tokens:
        yield "The server reports no prompt lengths, so a prompt that it cut in silence would go unseen."

"""A model's sequence energy and free energy, for use from Python."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy.special import softmax

from astray.base import InputError, Record
from astray.evidence.free_energy import exact, from_weights
from astray.models.decoding import Decoder, Sample
from astray.models.interface import Encoded, Force, Model, begin, require_room
from astray.models.loading import load_model
from astray.models.replies import Reply
from astray.stats import intervals, keyed
from astray.stats.intervals import Estimate, Floats

ALPHA = 0.05
FEWEST_EFFECTIVE = 50
MOST_SEQUENCES = 100_000


class FreeEnergy(Record):
    """An exact value has an interval of no width."""

    free_energy: Estimate
    log_z: Estimate
    kl: Estimate
    effective_samples: float | None


def sequence_energy(model: Any, prompt: str, texts: Sequence[str], *, tokenizer: Any = None) -> list[float]:
    """-log P(text | prompt) of each text, in nats. A token that spans prompt and text is scored with the text."""
    loaded = load_model(model, tokenizer)
    return [-reply.log_probability for reply in _score(loaded, prompt, texts, 0)]


def free_energy(
    model: Any,
    prompt: str,
    *,
    temperature: float,
    answers: Sequence[str] | None = None,
    length: int | None = None,
    samples: int | None = None,
    seed: int = 0,
    tokenizer: Any = None,
) -> FreeEnergy:
    """F[q], log Z and KL(q ‖ p*) over a declared space, where q samples each token at `temperature`.

    The space is either `answers`, to which q is then restricted, or every sequence of `length` tokens.
    That is enumerated, unless `samples` says how many to draw.
    """
    if (answers is None) == (length is None) or (samples is not None and length is None):
        raise InputError("Declare the space with either answers=, or length= and perhaps samples=.")
    if not 0 < temperature < np.inf or (length is not None and length < 1) or (samples is not None and samples < 2):
        raise InputError("temperature must be positive, length at least 1, and samples at least 2.")
    loaded = load_model(model, tokenizer)
    if length is None:
        return _enumerated(_score(loaded, prompt, list(dict.fromkeys(answers or ())), temperature), temperature)
    tokens = _encode(loaded, prompt, length).tokens
    decoder = Decoder(loaded, temperature, end_tokens=frozenset())
    if samples is not None:
        draws = (keyed.uniforms(length, seed, prompt, sample, "free energy").tolist() for sample in range(samples))
        return _sampled(list(decoder.replies([Sample(tokens, uniforms) for uniforms in draws])), temperature)
    with torch.inference_mode():
        rollouts, rows = begin(loaded, [tokens], 1, 0)
        vocabulary = rollouts.logits(rows).shape[1]
    if vocabulary ** min(length, 64) > MOST_SEQUENCES:
        raise InputError(f"{vocabulary:,}^{length} sequences are too many to enumerate. Pass samples=.")
    every = [Force(tokens, sequence) for sequence in product(range(vocabulary), repeat=length)]
    return _enumerated(list(decoder.replies(every)), temperature)


def _encode(model: Model, prompt: str, steps: int) -> Encoded:
    encoded = model.tokenizer.encode(prompt)
    if not encoded.tokens:
        raise InputError("The prompt is empty.")
    require_room(model, "The prompt", encoded, steps)
    return encoded


def _score(model: Model, prompt: str, texts: Sequence[str], temperature: float) -> list[Reply]:
    if isinstance(texts, str) or not texts or not all(texts):
        raise InputError("Pass a list of texts, none of them empty.")
    forces = model.tokenizer.force(_encode(model, prompt, 0), texts)
    if not forces[0].prompt:
        raise InputError("The prompt's only token merges with the text. Use a longer prompt.")
    require_room(model, "The prompt", Encoded("", forces[0].prompt), max(len(force.tokens) for force in forces))
    return list(Decoder(model, temperature).replies(forces))


def _enumerated(replies: list[Reply], temperature: float) -> FreeEnergy:
    energies = np.array([-reply.log_probability for reply in replies])
    q = softmax(-energies / temperature - [reply.log_weight for reply in replies])
    free, log_z, kl = (Estimate(value=x, low=x, high=x) for x in map(float, exact(energies, q, temperature)[:3]))
    return FreeEnergy(free_energy=free, log_z=log_z, kl=kl, effective_samples=None)


def _sampled(replies: list[Reply], temperature: float) -> FreeEnergy:
    log_weights = np.array([reply.log_weight for reply in replies])
    found, count = from_weights(log_weights, temperature), len(replies)
    before, after = (np.logaddexp.accumulate([-np.inf, *side[:-1]]) for side in (log_weights, log_weights[::-1]))
    log_z = np.logaddexp(before, after[::-1]) - np.log(count - 1)  # with each sample left out
    mean = (log_weights.sum() - log_weights) / (count - 1)

    def estimate(value: Floats, without_each: Floats) -> Estimate:
        return intervals.jackknife(float(value), without_each, np.ones(count), ALPHA)

    # With few effective samples the heavy weights have not been seen, and nothing bounds Z from above.
    open_ended = {"high": None} if found.effective_samples < FEWEST_EFFECTIVE else {}
    return FreeEnergy(
        free_energy=estimate(found.free_energy, -temperature * mean),
        log_z=estimate(found.log_z, log_z).model_copy(update=open_ended),
        kl=estimate(found.kl, log_z - mean).never_negative().model_copy(update=open_ended),
        effective_samples=float(found.effective_samples),
    )

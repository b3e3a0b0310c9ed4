"""An entailment model, for judging answers that are too long to compare word by word."""

from collections.abc import Sequence

import torch
from transformers import AutoModelForSequenceClassification

from astray.base import InputError
from astray.models.loading import load_module, load_tokenizer, pick_device


class Entailment:
    def __init__(self, name: str, device: str | None = None) -> None:
        module, self.revision = load_module(AutoModelForSequenceClassification, name)
        self._module, self._tokenizer = module.eval().to(pick_device(device)), load_tokenizer(name)
        labels = {label.lower(): index for index, label in module.config.id2label.items()}
        if "entailment" not in labels:
            raise InputError(f"{name} is no entailment model: its classes are {', '.join(labels)}.")
        self._entailed = labels["entailment"]
        self.window = min(self._tokenizer.model_max_length, module.config.max_position_embeddings)

    def length(self, premise: str, hypothesis: str) -> int:
        return len(self._tokenizer(premise, hypothesis, split_special_tokens=True, verbose=False)["input_ids"])

    @torch.inference_mode()
    def probabilities(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The probability that each premise entails its hypothesis."""
        if (longest := max(self.length(*pair) for pair in pairs)) > self.window:
            raise InputError(f"An answer and its gold take {longest} tokens; the judge reads {self.window}.")
        premises, hypotheses = map(list, zip(*pairs, strict=True))
        inputs = self._tokenizer(premises, hypotheses, padding=True, split_special_tokens=True, return_tensors="pt")
        logits = self._module(**inputs.to(self._module.device)).logits
        return list(logits.softmax(-1)[:, self._entailed].tolist())

"""Prompts in, log rows out."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import pairwise, product

from astray.base import InputError
from astray.models.interface import Encoded, Model, Tokens, chunk_scale, require_room
from astray.persistence.diagnostics.measure import Inspector
from astray.persistence.onsets import Path
from astray.persistence.probes import Probes
from astray.persistence.protocol import Opening, PersistenceProtocol
from astray.runs.audit import Row
from astray.runs.tables import shortest

PATHS_A_CHUNK = 400


class PersistenceMeter:
    def __init__(self, model: Model, protocol: PersistenceProtocol) -> None:
        if model.tokenizer.style == "encoder-decoder":
            raise InputError(f"{model.identity.name} is an encoder-decoder; persistence needs a causal model.")
        self._model, self._protocol, self._probes = model, protocol, Probes(model, protocol)
        self._replicas = list(product(range(protocol.seeds), range(protocol.siblings)))
        self.chunk_size = max(1, chunk_scale(model) * PATHS_A_CHUNK // len(self._replicas))

    @cached_property
    def inspector(self) -> Inspector:
        return Inspector(self._model, self._protocol)

    def prepare(self, item: Opening) -> tuple[str, list[Encoded]]:
        texts = self._texts(item)
        for text in texts:
            require_room(self._model, f"Prompt {item.id}", text, self._protocol.steps + 1)
        if len(texts[0].tokens) < (least := 1 if self._protocol.onset == "token" else 2):
            raise InputError(f"Prompt {item.id} is too short: the {self._protocol.onset} onset needs {least} tokens.")
        return item.id, texts

    def prompts(self, prepared: tuple[str, list[Encoded]]) -> list[Row]:
        item, texts = prepared
        return [{"item": item, "prompt": text, "prompt_tokens": len(ids), "tokens": ids} for text, ids, _ in texts]

    def measure(self, prepared: Sequence[tuple[str, list[Encoded]]], advance: Callable[[float], None]) -> list[Row]:
        prompts = {item: [text.tokens for text in texts] for item, texts in prepared}
        paths = [Path(item, *replica, *texts) for item, texts in prompts.items() for replica in self._replicas]
        rows = []
        for batch in (paths[part] for part in self._probes.batches(paths)):
            a_step = len(batch) / len(self._replicas) / (self._protocol.steps + 1)
            traces = self._probes.run(batch, partial(advance, a_step))
            firsts = [index for index, path in enumerate(batch) if path.seed == path.sibling == 0]
            inspected = self.inspector.cells([batch[index] for index in firsts], traces.tokens[firsts])
            extras = dict(zip(firsts, inspected, strict=True))
            for index, path in enumerate(batch):
                curves = [None, *shortest(traces.divergence[index])]
                for arm, tokens, curve in zip(self._protocol.arms, traces.tokens[index], curves, strict=True):
                    curve = curve if self._protocol.rolls_out(arm, path.sibling) else None
                    noise = traces.noise.get(index) if arm == "baseline" else None
                    cells: Row = {"arm": arm, "tokens": tokens.tolist(), "divergence": curve, "noise": noise}
                    cells["texts"] = self._spelt(path.prompt, cells["tokens"]) if index in extras else None
                    rows.append(path._asdict() | cells | extras.get(index, {}).get(arm, {}))
        return rows

    def _spelt(self, prompt: Tokens, tokens: list[int]) -> list[str]:
        """The text that each token adds. A character of several tokens goes to the last of them."""
        spell = partial(self._model.tokenizer.continuation, prompt)
        texts = [spell(tuple(tokens[:end])).rstrip("\ufffd") for end in range(len(tokens) + 1)]
        return [after[len(before) :] for before, after in pairwise(texts)]

    def _texts(self, item: Opening) -> list[Encoded]:
        tokenizer = self._model.tokenizer
        if item.right is None or item.wrong is None:
            return [tokenizer.encode(item.text)]
        return [tokenizer.converse([item.text], reply) for reply in (item.right, item.wrong)]

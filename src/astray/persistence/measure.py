"""Prompts in, log rows out."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

from astray.base import InputError
from astray.inputs.items import Prompt
from astray.models.interface import Model, require_room
from astray.persistence.probes import Path, Probes
from astray.persistence.protocol import PersistenceProtocol
from astray.runs.audit import Row
from astray.runs.tables import shortest

PATHS_A_CHUNK = 1024


class PersistenceMeter:
    def __init__(self, model: Model, protocol: PersistenceProtocol) -> None:
        if model.tokenizer.style == "encoder-decoder":
            raise InputError(f"{model.identity.name} is an encoder-decoder; persistence needs a causal model.")
        self._model, self._protocol, self._probes = model, protocol, Probes(model, protocol)
        self._replicas = list(product(range(protocol.seeds), range(protocol.siblings)))
        self.chunk_size = max(1, PATHS_A_CHUNK // len(self._replicas))

    def prompts(self, item: Prompt) -> list[Row]:
        text, tokens = self._model.tokenizer.encode(item.text)
        require_room(self._model, f"Prompt {item.id}", tokens, self._protocol.steps + 1)
        if len(tokens) < (least := 1 if self._protocol.onset == "token" else 2):
            raise InputError(f"Prompt {item.id} is too short: the {self._protocol.onset} onset needs {least} tokens.")
        return [{"item": item.id, "prompt": text, "tokens": tokens}]

    def measure(self, items: Sequence[Prompt], advance: Callable[[float], None]) -> list[Row]:
        prompts = {item.id: self._model.tokenizer.encode(item.text).tokens for item in items}
        paths = [Path(item, *replica, prompt) for item, prompt in prompts.items() for replica in self._replicas]
        rows = []
        for batch in (paths[part] for part in self._probes.batches(paths)):
            a_step = len(batch) / len(self._replicas) / (self._protocol.steps + 1)
            traces = self._probes.run(batch, partial(advance, a_step))
            for index, path in enumerate(batch):
                curves = [None, *shortest(traces.divergence[index])]
                for arm, tokens, curve in zip(self._protocol.arms, traces.tokens[index], curves, strict=True):
                    curve = curve if self._protocol.rolls_out(arm, path.sibling) else None
                    noise = traces.noise.get(index) if arm == "baseline" else None
                    rows.append(
                        path._asdict() | {"arm": arm, "tokens": tokens.tolist(), "divergence": curve, "noise": noise}
                    )
        return rows

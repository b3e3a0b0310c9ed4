"""The matrix products of an astray command, or with `rate`, the best that this processor does on any product.

Counted are the linear layers, and causal attention over prompts. Attention while decoding is left out, which
makes the limit a little stricter.
"""

import json
import sys
import time
from itertools import product

import torch

from astray.cli import main
from astray.models import shared_cache, tuning
from astray.runs.crew import Solo

totals = {"operations": 0, "in_products": 0.0}


def best_rate() -> float:
    rates = []
    for rows, (inputs, outputs) in product((240, 960, 2048), ((576, 1536), (1024, 1024), (768, 3072))):
        x, weight = torch.randn(rows, inputs), torch.randn(outputs, inputs)
        for layer in (tuning.PackedLinear(weight, None, keep_plain=plain) for plain in (False, True)):
            for _ in range(3):
                start = time.perf_counter()
                for _ in range(5):
                    layer(x)
                rates.append(5 * 2 * rows * inputs * outputs / (time.perf_counter() - start))
    return max(rates)


def count() -> None:
    linear, causal, check = tuning.PackedLinear.forward, shared_cache._causal, Solo.check

    def counted_linear(layer: tuning.PackedLinear, inputs: torch.Tensor) -> torch.Tensor:
        start, outputs = time.perf_counter(), linear(layer, inputs)
        totals["in_products"] += time.perf_counter() - start
        totals["operations"] += 2 * inputs.shape[-1] * outputs.numel()
        return outputs

    def counted_causal(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        start, outputs = time.perf_counter(), causal(query, key, value)
        totals["in_products"] += time.perf_counter() - start
        totals["operations"] += 2 * query.numel() * query.shape[2]
        return outputs

    def start_counting(*arguments: object) -> None:
        totals.update(operations=0, in_products=0.0)  # loading runs a trial
        check(*arguments)

    tuning.PackedLinear.forward, shared_cache._causal, Solo.check = counted_linear, counted_causal, start_counting


if __name__ == "__main__":
    if sys.argv[1:] == ["rate"]:
        print(json.dumps({"rate": best_rate()}))
    else:
        count()
        try:
            main()
        finally:
            print(json.dumps(totals))

"""Random draws that depend on their key alone: not on batch, order, worker or library version."""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray


def uniforms(count: int, *key: str | int) -> NDArray[np.float64]:
    """The first `count` numbers of the stream named by `key`, each uniform on the open (0, 1)."""
    stream = hashlib.shake_128(json.dumps(key).encode()).digest(8 * count)
    return np.asarray(((np.frombuffer(stream, "<u8") >> 12) + 0.5) / 2.0**52)


def permutation(count: int, *key: str | int) -> NDArray[np.intp]:
    return np.argsort(uniforms(count, *key), kind="stable")

"""How much a batch may take, and keeping the process from holding more than that."""

import ctypes
import gc
import os
import platform
from typing import Any

import psutil
import torch

IS_GLIBC = platform.libc_ver()[0] == "glibc"


def clear() -> None:
    """Free an earlier audit's model before the next is loaded. Modules hold reference cycles."""
    gc.collect()
    release()


def for_batches(module: Any) -> float:
    """Bytes for one batch's cache."""
    if module.device.type == "cuda":
        return 0.6 * torch.cuda.mem_get_info(module.device)[0]
    # On a CPU, batches past this size are no faster.
    return float(min(1e9 + module.get_memory_footprint() / 8, psutil.virtual_memory().available / 2))


def ran_out(error: Exception) -> bool:
    """Only on a GPU does torch raise an error of its own kind."""
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or "can't allocate memory" in str(error)


def prepare() -> None:
    # oneDNN would keep a kernel of half a megabyte for each of the last 1,024 shapes, and few shapes return.
    for setting in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(setting, "64")
    # glibc holds on to twice the largest block under 32 MiB that it has freed. With less than this, it
    # returns each layer's activations to the system, only to fault them in again.
    torch.empty(33_000_000, dtype=torch.uint8)


def release() -> None:
    """Give back the holes that the last batch left in the heap. The next one's tensors seldom fit them."""
    if IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)

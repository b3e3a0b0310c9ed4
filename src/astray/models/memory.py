"""How much a batch may take, and keeping the process from holding more than that."""

import ctypes
import gc
import os
import platform
from typing import Any

import psutil
import torch

from astray.base import InputError

IS_GLIBC = platform.libc_ver()[0] == "glibc"

# Each is read once, when it is first needed, so it is set before any tensor is made.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # on Linux, large tensors get huge pages, and far fewer faults
# oneDNN would keep a kernel of half a megabyte for each of the last 1,024 shapes, and few shapes return.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "64")
os.environ.setdefault("LRU_CACHE_CAPACITY", "64")


def clear() -> None:
    """Free an earlier audit's model before the next is loaded. Modules hold reference cycles."""
    gc.collect()
    release()


def placement(name: str, size: float, device: torch.device | None) -> str:
    """A device map for weights of `size` bytes: one GPU where that leaves room for batches, or else all of them."""
    gpus = [device] if device else [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    free = [torch.cuda.mem_get_info(gpu)[0] for gpu in gpus]
    if size > 0.95 * sum(free):
        raise InputError(
            f"{name} takes {size / 1e9:.1f} GB, and {sum(free) / 1e9:.1f} GB of GPU memory are free. "
            "Try --dtype bfloat16, or --device cpu."
        )
    return str(gpus[free.index(max(free))]) if size <= 0.8 * max(free) or len(gpus) == 1 else "balanced"


def for_batches(module: Any) -> float:
    """Bytes for one batch's cache."""
    if module.device.type == "cuda":
        torch.cuda.empty_cache()
        return 0.6 * torch.cuda.mem_get_info(module.device)[0]
    if module.device.type == "mps":
        return 0.5 * max(torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory(), 1e9)
    # On a CPU, batches past this size are no faster.
    return float(min(1e9 + module.get_memory_footprint() / 8, psutil.virtual_memory().available / 2))


def with_float64(logits: torch.Tensor) -> torch.Tensor:
    """On a device that can go on in float64. MPS cannot, and shares its memory with the CPU."""
    return logits.cpu() if logits.is_mps else logits


def ran_out(error: Exception) -> bool:
    """Only with CUDA does torch raise an error of its own kind."""
    said = any(words in str(error) for words in ("can't allocate memory", "out of memory"))
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or said


def prepare() -> None:
    # glibc holds on to twice the largest block under 32 MiB that it has freed. With less than this, it
    # returns each layer's activations to the system, only to fault them in again.
    torch.empty(33_000_000, dtype=torch.uint8)


def release() -> None:
    """Give back the holes that the last batch left in the heap. The next one's tensors seldom fit them."""
    if IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)

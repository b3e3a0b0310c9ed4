"""A model's name, folder or loaded module, made into an `Engine`."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, cast, get_args

import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    PreTrainedModel,
)
from transformers.utils import logging
from transformers.utils.hub import cached_file

from astray.base import InputError, first_line
from astray.models import memory, tuning
from astray.models.engine import Engine, context_window
from astray.models.identity import ModelId, Precision
from astray.models.interface import Model
from astray.models.tokenizer import HubTokenizer

MOST_BYTES_TO_COPY = 2e9  # packing the caller's model copies its weights; packing our own replaces them


def load_model(
    model: Any, tokenizer: Any = None, device: str | None = None, dtype: str | None = None, *, trusted: bool = False
) -> Model:
    """Only a `trusted` model may run the code that its repository brings."""
    precision = _known_precision(dtype)
    if isinstance(model, str | os.PathLike):
        return _from_name(os.fspath(model), tokenizer, device, precision, trusted)
    if isinstance(model, PreTrainedModel):
        return _from_module(model, tokenizer, device, dtype)
    if isinstance(model, Model):
        return model
    raise InputError(f"model is a {type(model).__name__}; pass a name, a folder or a transformers model.")


class Outline(NamedTuple):
    """What is known of a model without its weights: enough to make prompts and check them."""

    identity: ModelId
    tokenizer: HubTokenizer
    context_window: int | None
    most_rows: int = 1


def outline(
    model: Any, tokenizer: Any = None, device: str | None = None, dtype: str | None = None, *, trusted: bool = False
) -> Model:
    name, precision = os.fspath(model), _known_precision(dtype)
    pick_device(device)
    config = _config(name, trusted)
    text = _text(tokenizer or load_tokenizer(name, trusted), name, config)
    identity = ModelId(name=name, tokenizer=text.fingerprint(), dtype=precision)
    return cast(Model, Outline(identity, text, context_window(config.get_text_config())))


def _known_precision(dtype: str | None) -> Precision:
    if dtype not in (None, *get_args(Precision)):
        raise InputError(f"dtype is {dtype!r}; choose one of {', '.join(get_args(Precision))}.")
    return cast(Precision, dtype or "float32")


def _config(name: str, trusted: bool) -> Any:
    with _loading(f"the model {name!r}"):
        config = AutoConfig.from_pretrained(name, trust_remote_code=trusted)
    if task := next((kind for kind in config.architectures or () if re.search("Classif|Answering|Masked", kind)), None):
        raise InputError(f"{name} is a {task}, which does not generate text.")
    return config


def _from_name(name: str, tokenizer: Any, device: str | None, dtype: str, trusted: bool) -> Engine:
    memory.clear()
    place, config = pick_device(device), _config(name, trusted)
    kind: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    placing = {}
    if place.type == "cuda":  # the weights go straight to the GPU, or to several where one is too small
        with torch.device("meta"), _loading(f"the model {name!r}"):
            size = kind.from_config(config, trust_remote_code=trusted).num_parameters() * getattr(torch, dtype).itemsize
        placing["device_map"] = memory.placement(name, size, place if ":" in str(device) else None)
    module, revision = load_module(kind, name, dtype, trusted, **placing)
    module = module if placing else module.to(place)
    return _engine(module, tokenizer or load_tokenizer(name, trusted), name, revision, pack=True)


def load_module(kind: Any, name: str, dtype: str = "float32", trusted: bool = False, **placing: str) -> tuple[Any, str]:
    """A pretrained module and its revision."""
    with _loading(f"the model {name!r}"):
        snapshot = Path(str(cached_file(name, "config.json"))).parent
        module, found = kind.from_pretrained(
            name, dtype=getattr(torch, dtype), trust_remote_code=trusted, output_loading_info=True, **placing
        )
    if found["missing_keys"]:  # transformers fills these with random numbers
        raise InputError(f"{name} is not a whole {type(module).__name__}: it lacks {min(found['missing_keys'])}.")
    return module, _weights_hash(module) if Path(name).is_dir() else snapshot.name


def load_tokenizer(name: str, trusted: bool = False) -> Any:
    with _loading(f"the tokenizer of {name!r}"):
        return AutoTokenizer.from_pretrained(name, trust_remote_code=trusted)


def _from_module(module: Any, tokenizer: Any, device: str | None, dtype: str | None) -> Engine:
    moved = device is not None and pick_device(device).type != module.device.type
    if moved or dtype not in (None, _precision(module)):
        raise InputError(
            f"The loaded model is {_precision(module)} on {module.device}, and is used as it is. "
            "Convert it first, or leave out dtype and device."
        )
    name = module.name_or_path or type(module).__name__
    small = module.get_memory_footprint() <= MOST_BYTES_TO_COPY
    if tokenizer is None and not module.name_or_path:
        raise InputError("The model was not loaded by name, so pass its tokenizer too: tokenizer=...")
    return _engine(tuning.twin(module), tokenizer or load_tokenizer(name), name, _weights_hash(module), pack=small)


def _engine(module: Any, tokenizer: Any, name: str, revision: str, *, pack: bool) -> Engine:
    if module.get_output_embeddings() is None:
        raise InputError(f"{name} has no language-model head. Load it with AutoModelForCausalLM.")
    precision = cast(Precision, _precision(module))
    if precision not in get_args(Precision):
        raise InputError(f"{name} is in {precision}; convert it to one of {', '.join(get_args(Precision))}.")
    text = _text(tokenizer, name, module.config)
    identity = ModelId(name=name, revision=revision, tokenizer=text.fingerprint(), dtype=precision)
    return Engine(module, text, identity, pack=pack)


def _text(tokenizer: Any, name: str, config: Any) -> HubTokenizer:
    if not tokenizer("a", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{name} has no tokenizer files. Save the tokenizer beside the weights.")
    return HubTokenizer(tokenizer, config)


@contextmanager
def _loading(what: str) -> Iterator[None]:
    """Hold back transformers' bars and tables, and turn its many kinds of failure into one line."""
    bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise InputError(
                f"Cannot load {what} without running the code that it brings. If you trust it: --trust-remote-code."
            ) from error
        advice = (
            "Check its name on huggingface.co, or its folder."
            if isinstance(error, OSError)
            else "It is not of a kind that fits here."
        )
        raise InputError(f"Cannot load {what}. {advice} ({first_line(error)})") from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def pick_device(name: str | None) -> torch.device:
    if name in (None, "auto"):
        return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"The device {name!r} is not available here; try cpu.") from error


def _precision(module: Any) -> str:
    return str(module.dtype).removeprefix("torch.")


def _weights_hash(module: torch.nn.Module) -> str:
    sha = hashlib.sha256()
    for weight in module.parameters():
        sha.update(weight.detach().flatten().view(torch.uint8).numpy(force=True).data)
    return f"sha256:{sha.hexdigest()[:32]}"

"""A real llama-server on loopback, with the float32 weights of a transformers model of the Llama kind."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

PROGRAM = shutil.which(os.environ.get("LLAMA_SERVER", "llama-server"))
SIZES = {
    "context_length": "max_position_embeddings",
    "embedding_length": "hidden_size",
    "block_count": "num_hidden_layers",
    "feed_forward_length": "intermediate_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
}


def export(name, path):
    """SmolLM2's files from the hub as one GGUF file."""
    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(name, f"{file}.json")).read_bytes())
        for file in ("config", "tokenizer", "tokenizer_config")
    )
    writer, width = gguf.GGUFWriter(path, "llama"), config["hidden_size"] // config["num_attention_heads"]
    for key, source in SIZES.items():
        writer.add_uint32(f"llama.{key}", config[source])
    for key, source in {"attention.layer_norm_rms_epsilon": "rms_norm_eps", "rope.freq_base": "rope_theta"}.items():
        writer.add_float32(f"llama.{key}", config[source])

    bpe, control = tokenizer["model"], {token["content"] for token in tokenizer["added_tokens"]}
    words = sorted(bpe["vocab"], key=bpe["vocab"].get)
    for key, value in {"ggml.model": "gpt2", "ggml.pre": "smollm", "chat_template": chat["chat_template"]}.items():
        writer.add_string(f"tokenizer.{key}", value)
    kinds = [gguf.TokenType.CONTROL if word in control else gguf.TokenType.NORMAL for word in words]
    for key, values in {"tokens": words, "token_type": kinds, "merges": bpe["merges"]}.items():
        writer.add_array(f"tokenizer.ggml.{key}", values)
    writer.add_uint32("tokenizer.ggml.eos_token_id", config["eos_token_id"])
    writer.add_bool("tokenizer.ggml.add_bos_token", False)

    rename = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    pairs = np.arange(width).reshape(2, -1).T.ravel()  # RoPE's partners: half a head apart there, adjacent here
    for key, tensor in load_file(hf_hub_download(name, "model.safetensors")).items():
        weight = tensor.float().numpy()
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            weight = weight[(np.arange(0, len(weight), width)[:, None] + pairs).ravel()]
        writer.add_tensor(rename.get_name(key.removesuffix(".weight")) + ".weight", weight)
    for write in (
        writer.write_header_to_file,
        writer.write_kv_data_to_file,
        writer.write_tensors_to_file,
        writer.close,
    ):
        write()


@contextmanager
def serve(name, folder, *options):
    """Gives the server's address."""
    export(name, folder / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [PROGRAM, "-m", folder / "model.gguf", "--host", "127.0.0.1", "--port", port, "--offline", *options]
    with (folder / "server.log").open("w") as log, subprocess.Popen([*map(str, command)], stderr=log) as server:
        try:
            while not _is_up(port):
                assert server.poll() is None, (folder / "server.log").read_text()
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def _is_up(port):
    with suppress(OSError):
        (connection := HTTPConnection("127.0.0.1", port)).request("GET", "/health")
        return connection.getresponse().status == 200
    return False

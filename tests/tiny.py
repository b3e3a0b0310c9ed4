"""Tiny random models of real architectures, and tokenizers that need no download."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

from astray.models.loading import load_model

CONTROL = ["<s>", "</s>", "<|user|>", "<|assistant|>"]
CHAT = "{{ bos_token }}<|user|>{{ messages[0].content }}</s><|assistant|>"
TURNS = "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>{{ m.content }}</s>{% endfor %}<|assistant|>"
VOCABULARY = 256 + len(CONTROL)
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "initializer_range": 0.3,  # large enough that every token of the context moves the logits
    "bos_token_id": 0,
    "eos_token_id": 1,
    "pad_token_id": 1,
}
WINDOWED = {"head_dim": 8, "sliding_window": 12, "layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = {
    "gpt2": {"num_key_value_heads": 4},
    "llama": {},
    "qwen3": {"head_dim": 16},
    "gemma3_text": WINDOWED,
    "mistral": {"sliding_window": 20},
    "gpt_neox": {"num_key_value_heads": 4},
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2},
    "gemma2": WINDOWED | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
    "phi3": {
        "original_max_position_embeddings": 12,
        "rope_parameters": {
            "rope_type": "longrope",
            "rope_theta": 1e4,
            "short_factor": [1.0] * 4,
            "long_factor": [3.0] * 4,
        },
    },
    "granite": {"logits_scaling": 4.0},
    "bloom": {},
    "mamba": {"state_size": 4},
}


def module(architecture="llama", **sizes):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **SIZES | ARCHITECTURES[architecture] | sizes)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def wrap(backend, chat=None):
    backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    backend.add_special_tokens(CONTROL)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=chat
    )


def tokenizer(chat=None):
    """One token a byte."""
    symbols = CONTROL + sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    return wrap(backend, chat)


def engine(architecture="llama", **sizes):
    return load_model(module(architecture, **sizes), tokenizer())


@torch.inference_mode()
def stock_logits(stock, tokens):
    """The next-token logits of stock transformers, uncached and alone."""
    return stock(torch.tensor([tokens]), use_cache=False).logits[0, -1]

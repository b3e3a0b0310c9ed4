"""Text to tokens and back, for base and chat models."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import takewhile
from typing import Any

from astray.base import InputError, digest
from astray.models.identity import Style
from astray.models.interface import Encoded, Force, Tokens

TEMPLATE_DATE = date(2025, 1, 1)


class HubTokenizer:
    """A transformers tokenizer behind the `Tokenizer` protocol."""

    def __init__(self, tokenizer: Any, config: Any) -> None:
        self._tokenizer = tokenizer
        chat = tokenizer.chat_template is not None
        self._chat_template = _undated(tokenizer.get_chat_template()) if chat else None
        self.style: Style = "encoder-decoder" if config.is_encoder_decoder else "chat" if chat else "base"
        self._control = {
            index: token.content
            for index, token in tokenizer.added_tokens_decoder.items()
            if token.special and index != tokenizer.unk_token_id
        }
        # Any control token ends a reply: a chat model's end of turn is often not its end of text.
        end_of_text = getattr(config.get_text_config(), "eos_token_id", None)
        declared = end_of_text if isinstance(end_of_text, list) else [end_of_text]
        thinking = {index for index, text in self._control.items() if text in ("<think>", "</think>")}
        self.end_tokens = frozenset({*self._control, *declared, tokenizer.eos_token_id} - {None, *thinking})

    def fingerprint(self) -> str:
        return digest([self._tokenizer.get_vocab(), self._chat_template])[:16]

    def encode(self, text: str) -> Encoded:
        return Encoded(text, self._tokens(text, add_special_tokens=True, split_special_tokens=True))

    def frame(self, message: str, cue: str, *, think: bool = False) -> Encoded:
        # A space at the end belongs to the answer's first token, and would make the model skip that token.
        if self.style != "chat":
            return self.encode((message + cue).rstrip(" "))
        message = message.strip()
        text = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": message}],
            add_generation_prompt=True,
            tokenize=False,
            enable_thinking=think,
            chat_template=self._chat_template,
        )
        if not think and text.rstrip().endswith("<think>"):
            text += "\n</think>\n\n"
        text += cue.rstrip(" ")
        if not any(control in message for control in self._control.values()):
            return Encoded(text, self._tokens(text))
        # The user's text spells a control token, and must stay text.
        before, message, after = text.partition(message)
        quoted = self._tokens(message, split_special_tokens=True)
        return Encoded(text, self._tokens(before) + quoted + self._tokens(after))

    def append(self, prompt: Encoded, text: str) -> Encoded:
        (force,) = self.force(prompt, [text])
        return Encoded(prompt.text + text, force.prompt + force.tokens)

    def force(self, prompt: Encoded, texts: Sequence[str]) -> list[Force]:
        if self.style == "encoder-decoder":
            return [Force(prompt.tokens, self._tokens(text.strip())) for text in texts]
        tail = prompt.text[-64:]
        own, wholes = self._tokens(tail), [self._tokens(tail + text) for text in texts]
        columns = zip(own, *(whole[:-1] for whole in wholes), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
        stem = prompt.tokens[: len(prompt.tokens) - len(own) + shared]
        return [Force(stem, whole[shared:]) for whole in wholes]

    def spans(self, text: str) -> Sequence[tuple[int, int]]:
        encoding = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        if "offset_mapping" not in encoding:
            raise InputError("This model's tokenizer gives no offsets. Load a fast one, with a tokenizer.json.")
        return list(encoding["offset_mapping"])

    def continuation(self, context: Tokens, tokens: Tokens) -> str:
        # Decoded alone, SentencePiece tokens lose their leading space.
        context = () if self.style == "encoder-decoder" else context[-4:]
        return self._text(context + tokens)[len(self._text(context)) :]

    def _tokens(self, text: str, add_special_tokens: bool = False, **options: bool) -> Tokens:
        encoding = self._tokenizer(text, add_special_tokens=add_special_tokens, verbose=False, **options)
        return tuple(encoding["input_ids"])

    def _text(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False))


def _undated(template: str) -> str:
    """Some chat templates print today's date. A fixed one keeps a protocol's prompts the same on every day."""
    return re.sub(r"""strftime_now\((['"])(.*?)\1\)""", lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template)

"""Text to tokens and back, for base and chat models."""

import re
from collections.abc import Sequence
from datetime import date
from itertools import chain, cycle, takewhile
from typing import Any

from jinja2 import TemplateError

from astray.base import InputError, digest, first_line
from astray.models.identity import Style
from astray.models.interface import Encoded, Force, Tokens, transcript

TEMPLATE_DATE = date(2025, 1, 1)
ROLES = ("user", "assistant")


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
        self.end_of_text: Tokens = tuple(token for token in (tokenizer.eos_token_id, *declared) if token is not None)[
            :1
        ]

    def fingerprint(self) -> str:
        return digest([self._tokenizer.get_vocab(), self._chat_template])[:16]

    def encode(self, text: str) -> Encoded:
        return Encoded(text, self._tokens(text, add_special_tokens=True, split_special_tokens=True))

    def frame(self, message: str, cue: str, *, think: bool = False) -> Encoded:
        # A space at the end belongs to the answer's first token, and would make the model skip that token.
        if self.style != "chat":
            return self.encode((message + cue).rstrip(" "))
        return self._chat([message.strip()], cue, think)

    def converse(self, turns: Sequence[str], cue: str) -> Encoded:
        if self.style != "chat":
            return self.encode(transcript(turns, cue))
        turns = [turn.strip() for turn in turns]
        prompt = self._chat(turns, cue, think=False)
        if lost := next((turn for turn in turns if turn not in prompt.text), None):
            raise InputError(f"This model's chat template cannot hold a conversation: it drops the turn {lost!r:.60}.")
        return prompt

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

    def _chat(self, turns: Sequence[str], cue: str, think: bool) -> Encoded:
        # A turn that spells a control token must stay text, so a mark takes its place in the template.
        marks = {digest(turn): turn for turn in turns if any(control in turn for control in self._control.values())}
        contents = [digest(turn) if turn in marks.values() else turn for turn in turns]
        try:
            text = self._tokenizer.apply_chat_template(
                [{"role": role, "content": content} for role, content in zip(cycle(ROLES), contents)],
                add_generation_prompt=True,
                tokenize=False,
                enable_thinking=think,
                chat_template=self._chat_template,
            )
        except TemplateError as error:
            raise InputError(f"This model's chat template refuses the prompt: {first_line(error)}") from error
        if not think and text.rstrip().endswith("<think>"):
            text += "\n</think>\n\n"
        text += cue.rstrip(" ")
        pieces = re.split(f"({'|'.join(marks)})", text) if marks else [text]
        tokens = (self._tokens(marks[p], split_special_tokens=True) if p in marks else self._tokens(p) for p in pieces)
        return Encoded("".join(marks.get(piece, piece) for piece in pieces), tuple(chain(*tokens)))

    def _tokens(self, text: str, add_special_tokens: bool = False, **options: bool) -> Tokens:
        encoding = self._tokenizer(text, add_special_tokens=add_special_tokens, verbose=False, **options)
        return tuple(encoding["input_ids"])

    def _text(self, tokens: Tokens) -> str:
        return str(self._tokenizer.decode(list(tokens), clean_up_tokenization_spaces=False))


def _undated(template: str) -> str:
    """Some chat templates print today's date. A fixed one keeps a protocol's prompts the same on every day."""
    return re.sub(r"""strftime_now\((['"])(.*?)\1\)""", lambda call: repr(TEMPLATE_DATE.strftime(call[2])), template)

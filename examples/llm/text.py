"""Between text and tokens."""

from collections.abc import Iterable, Iterator

import chat
import vocabulary
from checkpoint import Checkpoint
from files import Files
from refusals import ModelError


class Text:
    def __init__(self, checkpoint: Checkpoint) -> None:
        try:
            if checkpoint.path.is_dir():
                self.words = vocabulary.from_folder(Files(checkpoint.path), checkpoint.settings)
            else:
                self.words = vocabulary.from_gguf(checkpoint.settings)
            parsed = self.words.tokenizer
            # Python 3.10 has only releases before 1.0, which need no compiling.
            self.tokenizer = parsed.compile() if hasattr(parsed, "compile") else parsed
        except Exception as error:  # tokenizers raises nothing narrower.
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ModelError(f"Cannot use the tokenizer of {checkpoint.path}: {cause}") from error
        self.ends = set(self.words.ends)
        if end := self.words.variables.get("eos_token"):
            self.ends.add(self.tokenizer.token_to_id(end))

    def encode(self, prompt: str, raw: bool) -> list[int]:
        words = self.words
        if not raw:
            prompt = chat.render(words.template, words.variables, prompt)
            prompt = prompt.removeprefix(words.variables["bos_token"] if words.first else "")
            prompt = prompt.removesuffix(words.variables["eos_token"] if words.last else "")
        try:
            prompt.encode()
        except UnicodeError as error:
            raise ModelError(f"The prompt is not valid text: {error}.") from error
        return words.first + self.tokenizer.encode(prompt, add_special_tokens=raw).ids + words.last

    def decode(self, tokens: Iterable[int]) -> Iterator[str]:
        """Up to the first token that ends an answer. A character may take several tokens."""
        answer, shown = [], 0
        for token in tokens:
            if token in self.ends:
                return
            answer.append(token)
            whole = self.tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")
            yield whole[shown:]
            # While a run of byte tokens ends in half a character, all of it decodes as unknown.
            shown = max(shown, len(whole))

"""Between text and tokens: a model's tokenizer and its chat template."""

import json
from collections.abc import Iterable, Iterator

import gguf
import jinja2.sandbox
from tokenizers import Tokenizer

from checkpoint import Checkpoint, ModelError

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# A GGUF file only names the way in which its text is split into words.
SPLITS = {
    "smollm": [{"type": "Digits", "individual_digits": True}, BYTES],
    "llama-bpe": [
        {"type": "Split", "pattern": {"Regex": LLAMA_3}, "behavior": "Isolated", "invert": False},
        BYTES | {"use_regex": False},
    ],
}


class Text:
    def __init__(self, checkpoint: Checkpoint) -> None:
        try:
            read = self.read_folder if checkpoint.path.is_dir() else self.read_gguf
            parsed = Tokenizer.from_str(read(checkpoint))
            # Python 3.10 has only releases before 1.0, which need no compiling.
            self.tokenizer = parsed.compile() if hasattr(parsed, "compile") else parsed
        except Exception as error:  # tokenizers raises nothing narrower.
            raise ModelError(f"Cannot use the tokenizer of {checkpoint.path}: {error}") from error
        self.ends.append(self.tokenizer.token_to_id(self.marks["eos_token"]))

    def read_folder(self, checkpoint: Checkpoint) -> str:
        config = json.loads((checkpoint.path / "tokenizer_config.json").read_bytes())
        file = checkpoint.path / "chat_template.jinja"
        self.template = file.read_text("utf-8") if file.exists() else config.get("chat_template")
        marks = {name: config.get(name) or "" for name in ("bos_token", "eos_token")}
        self.marks = {name: m["content"] if isinstance(m, dict) else m for name, m in marks.items()}
        ends = checkpoint.settings.get("eos_token_id")
        self.first, self.ends = [], list(ends) if isinstance(ends, list) else [ends]
        return (checkpoint.path / "tokenizer.json").read_text("utf-8")

    def read_gguf(self, checkpoint: Checkpoint) -> str:
        fields = {key.removeprefix("tokenizer.ggml."): v for key, v in checkpoint.settings.items()}
        kind = fields.get("pre") if fields.get("model") == "gpt2" else fields.get("model")
        if kind not in SPLITS:
            raise ValueError(f"it is '{kind}', not {' or '.join(SPLITS)}. Use the model's folder.")
        words, first, llama_3 = fields["tokens"], fields["bos_token_id"], kind == "llama-bpe"
        self.template = fields.get("tokenizer.chat_template")
        self.marks = {"bos_token": words[first], "eos_token": words[fields["eos_token_id"]]}
        self.first = [first] if fields.get("add_bos_token", llama_3) else []
        self.ends = [fields.get("eot_token_id")]
        plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
        added = [
            {"id": number, "content": words[number], "special": role == gguf.TokenType.CONTROL}
            for number, role in enumerate(fields["token_type"])
            if role in (gguf.TokenType.CONTROL, gguf.TokenType.USER_DEFINED)
        ]
        pairs = {"vocab": {word: n for n, word in enumerate(words)}, "merges": fields["merges"]}
        return json.dumps({
            "version": "1.0",
            "added_tokens": [token | plain for token in added],
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": SPLITS[kind]},
            "model": {"type": "BPE", "ignore_merges": llama_3} | pairs,
            "decoder": BYTES,
        })  # fmt: skip

    def encode(self, prompt: str, raw: bool) -> list[int]:
        if raw:
            return self.first + self.tokenizer.encode(prompt).ids
        if not isinstance(self.template, str):
            raise ModelError("This model has no chat template. Use --raw.")
        # The template comes with the model, so it gets no access to Python.
        jinja = jinja2.sandbox.ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        chat = {"messages": [{"role": "user", "content": prompt}], "add_generation_prompt": True}
        try:
            prompt = jinja.from_string(self.template).render(chat | self.marks)
        except jinja2.TemplateError as error:
            raise ModelError(f"The model's chat template fails ({error}). Use --raw.") from error
        return self.tokenizer.encode(prompt, add_special_tokens=False).ids

    def decode(self, tokens: Iterable[int]) -> Iterator[str]:
        """Up to the first token that ends an answer. A character may take several tokens."""
        answer, shown = [], 0
        for token in tokens:
            if token in self.ends:
                return
            answer.append(token)
            whole = self.tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")
            yield whole[shown:]
            shown = len(whole)

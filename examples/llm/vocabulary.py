"""Reads a tokenizer: a folder's as `transformers` does, and a GGUF file's as llama.cpp does."""

import dataclasses
import json
from typing import Any

import gguf
from tokenizers import AddedToken, Tokenizer

import refusals
from chat import strftime_now
from files import Files

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
WORD = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
LLAMA_3 = [
    {"type": "Split", "pattern": {"Regex": WORD}, "behavior": "Isolated", "invert": False},
    BYTES | {"use_regex": False},
]
# A GGUF file only names the way in which its text is split into words.
SPLITS = {"smollm": [{"type": "Digits", "individual_digits": True}, BYTES]}
SPLITS |= dict.fromkeys(["llama-bpe", "llama3", "llama-v3"], LLAMA_3)
# Nor does it list all the tokens that end an answer. These do so by their spelling alone,
ENDS = {
    "</s>", "<eos>", "[EOS]", "<EOT>", "_<EOT>", "[EOT]", "<|eot|>", "<|eot_id|>", "<|eom_id|>",
    "<|end|>", "<|im_end|>", "<|ifm|im_end|>", "<|endoftext|>", "<|end_of_text|>", "<end_of_turn>",
    "<turn|>", "<end_of_utterance>", "<｜end▁of▁sentence｜>", "[e~[", "<|return|>", "<|call|>",
    "<|calls|>", "<|flush|>", "<|tool_response>",
}  # fmt: skip
# and these unless the file gives their role to another token.
ROLES = {
    "eos": [], "eot": [], "eom": [], "fim_sep": ["<|file_sep|>", "<|plamo:file_separator|>"],
    "fim_pad": ["<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>", "[PAD]"],
    "fim_rep": ["<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"],
}  # fmt: skip
# The special tokens that a tokenizer_class has unless its settings name others.
MARKS = {
    "LlamaTokenizer": {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
    "GPT2Tokenizer": dict.fromkeys(["bos_token", "eos_token", "unk_token"], "<|endoftext|>"),
}


@dataclasses.dataclass
class Vocabulary:
    tokenizer: Tokenizer
    template: str | None
    variables: dict[str, Any]
    """What the template sees besides the chat."""
    ends: list[int]
    first: list[int] = dataclasses.field(default_factory=list)
    last: list[int] = dataclasses.field(default_factory=list)
    """Every prompt has `first` and `last` around it, whether or not its template writes them."""


def spelling(token: Any) -> Any:
    return token.get("content") if isinstance(token, dict) else token


def folder_template(files: Files, config: dict[str, Any]) -> str | None:
    if files.has("chat_template.jinja"):
        return files.path("chat_template.jinja").read_text("utf-8")
    found = config.get("chat_template")
    found = found or files.json("chat_template.json", optional=True).get("chat_template")
    if isinstance(found, list):
        found = {entry["name"]: entry["template"] for entry in found}
    return found.get("default") if isinstance(found, dict) else found


def from_folder(files: Files, settings: dict[str, Any]) -> Vocabulary:
    config = files.json("tokenizer_config.json", optional=True)
    refusals.require_plain(config, refusals.TOKENIZER, "tokenizer_config.json")
    # These three serve training. They would cut a prompt, pad it, or split its words at random.
    spec = files.json("tokenizer.json") | {"truncation": None, "padding": None}
    spec["model"].pop("dropout", None)
    kind = (config.get("tokenizer_class") or "").removesuffix("Fast")
    if kind == "LlamaTokenizer" and spec["model"].get("byte_fallback"):
        # Whatever the file says, the settings decide which pieces of a text get a space in front.
        scheme = "always" if config.get("legacy") else "first"
        scheme = "never" if config.get("add_prefix_space") is False else scheme
        spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": False}
        spec |= {"normalizer": None, "pre_tokenizer": spaces}

    listed = {token["content"]: token for token in spec.get("added_tokens", [])}
    if (added := config.get("added_tokens_decoder")) is None:
        config |= files.json("special_tokens_map.json", optional=True)
        numbers = files.json("added_tokens.json", optional=True)
        added = {n: {"content": word} for word, n in numbers.items() if word not in listed}
    extra = config.get("extra_special_tokens") or config.get("additional_special_tokens") or []
    named = MARKS.get(kind, {}) | config | (extra if isinstance(extra, dict) else {})
    marks = {name: spelling(token) for name, token in named.items() if name.endswith("_token")}
    marks = {name: word for name, word in marks.items() if word and isinstance(word, str)}
    specials = [*marks.values(), *map(spelling, extra if isinstance(extra, list) else [])]
    tokens = [added[number] for number in sorted(added, key=int)]
    known = {*listed, *map(spelling, tokens)}
    tokens += [{"content": word} for word in specials if word not in known]
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    for token in tokens:
        special = token.get("special") or token["content"] in specials
        tokenizer.add_tokens(
            [AddedToken(**{"normalized": not special} | token | {"special": special})]
        )

    ends = []
    for source in (settings, files.json("generation_config.json", optional=True)):
        given = source.get("eos_token_id")
        ends += given if isinstance(given, list) else [] if given is None else [given]
    refusals.require(all(isinstance(end, int) for end in ends), f"The eos_token_id {ends}")
    return Vocabulary(tokenizer, folder_template(files, config), marks, ends)


def from_gguf(settings: dict[str, Any]) -> Vocabulary:
    fields = {key.removeprefix("tokenizer.ggml."): value for key, value in settings.items()}
    kind = fields.get("pre") if fields.get("model") == "gpt2" else fields.get("model")
    if kind not in SPLITS:
        raise ValueError(f"it is '{kind}', not {' or '.join(SPLITS)}. Use the model's folder.")
    words, llama_3 = fields["tokens"], SPLITS[kind] is LLAMA_3
    numbers = {word: number for number, word in enumerate(words)}
    bos, eos = fields["bos_token_id"], fields["eos_token_id"]
    spelt = ENDS.union(*(ROLES[role] for role in ROLES if f"{role}_token_id" not in fields))
    spelt &= numbers.keys()
    if spelt & {"<|call|>", "<|calls|>"} and spelt & {"<|return|>", "<|flush|>"}:
        spelt.discard("<|end|>")  # Beside those, it only ends a part of the answer.
    ends = [fields[key] for role in ROLES if (key := f"{role}_token_id") in fields]

    roles = dict(enumerate(fields.get("token_type", [])))
    roles |= {numbers[word]: gguf.TokenType.CONTROL for word in spelt}
    hidden = (gguf.TokenType.CONTROL, gguf.TokenType.UNKNOWN)
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    spec = {
        "version": "1.0",
        "added_tokens": [
            {"id": number, "content": words[number], "special": role in hidden} | plain
            for number, role in sorted(roles.items())
            if role in (*hidden, gguf.TokenType.USER_DEFINED)
        ],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": SPLITS[kind]},
        "model": {
            "type": "BPE",
            "ignore_merges": llama_3,
            "vocab": numbers,
            "merges": fields["merges"],
        },
        "decoder": BYTES,
    }
    template = fields.get("tokenizer.chat_template")
    refusals.require(template != "chatml", "A chat_template that is only the name 'chatml'")
    variables = {"bos_token": words[bos], "eos_token": words[eos], "enable_thinking": True}
    variables |= {"date_string": strftime_now("%d %b %Y"), "datetime": strftime_now("%b %d %Y")}
    return Vocabulary(
        Tokenizer.from_str(json.dumps(spec)),
        template,
        variables,
        ends + [numbers[word] for word in spelt],
        first=[bos] if fields.get("add_bos_token", llama_3) else [],
        last=[eos] if fields.get("add_eos_token") else [],
    )

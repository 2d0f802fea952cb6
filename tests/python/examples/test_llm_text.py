"""examples/llm makes the prompts, and ends the answers, of transformers 5.27 and llama.cpp."""

import json
import time

import pytest
from test_llm import CONFIG, WEIGHTS, WORDS, numbered, write_folder, write_tokenizer

import llama_reference as reference
from checkpoint import ModelError, load
from text import Text

SETTINGS, MAP = "tokenizer_config.json", "special_tokens_map.json"


@pytest.fixture
def text(tmp_path):
    """Makes a folder's Text, after updating its JSON files and writing any others."""
    write_folder(tmp_path)
    write_tokenizer(tmp_path)

    def make(files):
        for name, change in files.items():
            file = tmp_path / name
            if isinstance(change, dict):
                change = json.dumps(
                    (json.loads(file.read_text()) if file.exists() else {}) | change
                )
            file.write_text(change, "utf-8")
        return Text(load(str(tmp_path)))

    return make


@pytest.fixture
def gguf_text(tmp_path):
    write_tokenizer(tmp_path)

    def make(template="{{ messages[0].content }}", **changes):
        fields = {f"tokenizer.ggml.{key}": value for key, value in changes.items()}
        fields["tokenizer.chat_template"] = template
        file, stored = tmp_path / "m.gguf", reference.quantized(WEIGHTS, "F16")
        reference.write_gguf(file, CONFIG, stored, tmp_path, fields=fields)
        return Text(load(str(file)))

    return make


def rendered(text, prompt="é<"):
    return text.tokenizer.decode(text.encode(prompt, raw=False), skip_special_tokens=False)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (
            "{{ tools is none }} {{ documents is none }} {{ add_generation_prompt }}",
            "True True True",
        ),
        ("{{ strftime_now('%Y') | int > 2000 }}", "True"),
        ("{{ messages[0] | tojson }}", '{"role": "user", "content": "é<"}'),
        ("{{ ['é'] | tojson(ensure_ascii=true, indent=1) }}", '[\n "\\u00e9"\n]'),
        ("{{ dict(b=1, a=2) | tojson(separators=(',', ':'), sort_keys=true) }}", '{"a":2,"b":1}'),
        ("{% for n in [1, 2] %}{{ n }}{% break %}{% endfor %}", "1"),
        ("{% for n in [1, 2] %}{% if n < 2 %}{% continue %}{% endif %}{{ n }}{% endfor %}", "2"),
        ("{% set n = 1 %}{% generation %}{% set n = 2 %}{{ n }}{% endgeneration %}{{ n }}", "21"),
        ("  {% if true %}\na\n  {% endif %}\nb\n", "a\nb"),
        ("{{ bos_token }}{{ eos_token }} {{ pad_token is defined }}", "<s></s> False"),
    ],
)
def test_what_a_template_sees_and_calls(text, template, expected):
    assert rendered(text({"chat_template.jinja": template})) == expected


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ raise_exception('Roles must alternate') }}", "Roles must alternate"),
        ("{{ 'a' + 1 }}", "concatenate"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ strftime_now.__globals__.keys() }}", "unsafe"),
    ],
)
def test_a_template_that_fails_says_why(text, template, message):
    with pytest.raises(ModelError, match=f"template fails.*{message}"):
        rendered(text({"chat_template.jinja": template}))


NAMED = [{"name": "tool_use", "template": "tools"}, {"name": "default", "template": "plain"}]
SHOW = {"chat_template": "{{ bos_token }}|{{ pad_token }}|{{ image_token }}"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({SETTINGS: {"chat_template": NAMED}}, "plain"),
        ({SETTINGS: {"chat_template": NAMED}, "chat_template.jinja": "file"}, "file"),
        ({SETTINGS: {"chat_template": NAMED}, "chat_template.json": SHOW}, "plain"),
        ({SETTINGS: {"chat_template": None}, "chat_template.json": SHOW}, "<s>||"),
        ({SETTINGS: SHOW | {"pad_token": "</s>", "image_token": "xy"}}, "<s>|</s>|xy"),
        ({SETTINGS: SHOW | {"extra_special_tokens": {"image_token": "xy"}}}, "<s>||xy"),
        ({SETTINGS: SHOW, MAP: {"bos_token": {"content": "</s>"}}}, "</s>||"),
        ({SETTINGS: SHOW | {"added_tokens_decoder": {}}, MAP: {"bos_token": "</s>"}}, "<s>||"),
    ],
)
def test_which_file_gives_the_template_and_its_tokens(text, files, expected):
    assert rendered(text(files)) == expected


def test_named_templates_need_a_default(text):
    with pytest.raises(ModelError, match="no default"):
        rendered(text({SETTINGS: {"chat_template": NAMED[:1]}}))


CUT = {"direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0}
PAD = {"strategy": {"Fixed": 9}, "direction": "Right", "pad_to_multiple_of": None}
PAD |= {"pad_id": 1, "pad_type_id": 0, "pad_token": "</s>"}
BPE = {"type": "BPE", "vocab": {w: n for n, w in enumerate(WORDS)}, "merges": ["a b"]}


@pytest.mark.parametrize(
    "leftover", [{"truncation": CUT}, {"padding": PAD}, {"model": BPE | {"dropout": 1.0}}]
)
def test_leftovers_of_training_leave_the_prompt_alone(text, leftover):
    assert text({"tokenizer.json": leftover}).encode("abzab", raw=True) == numbered("ab z ab")


def test_the_tokenizer_adds_its_first_token_only_to_a_raw_prompt(text):
    single = [
        {"SpecialToken": {"id": "<s>", "type_id": 0}},
        {"Sequence": {"id": "A", "type_id": 0}},
    ]
    adding = {"type": "TemplateProcessing", "single": single}
    adding["pair"] = [*single, {"Sequence": {"id": "B", "type_id": 0}}]
    adding["special_tokens"] = {"<s>": {"id": "<s>", "ids": [0], "tokens": ["<s>"]}}
    made = text({"tokenizer.json": {"post_processor": adding}, "chat_template.jinja": "ab"})
    assert made.encode("ab", raw=True) == numbered("<s> ab")
    assert made.encode("ab", raw=False) == numbered("ab")


@pytest.mark.parametrize(
    "files",
    [
        {SETTINGS: {"added_tokens_decoder": {"271": {"content": "<u>", "special": True}}}},
        {SETTINGS: {"additional_special_tokens": ["<u>"]}},
        {MAP: {"pad_token": "<u>"}},
        {"added_tokens.json": {"<u>": 271}},
    ],
)
def test_other_files_add_tokens(text, files):
    assert text(files).encode("z<u>", raw=True) == [*numbered("z"), 271]


PIECES = ["<s>", "</s>", "<unk>", "▁", "a", "▁a", *(f"<0x{byte:02X}>" for byte in range(256))]
SPACE = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
LLAMA_2 = {
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"}, SPACE]},
    "pre_tokenizer": None,
    "model": {
        "type": "BPE",
        "byte_fallback": True,
        "vocab": {piece: n for n, piece in enumerate(PIECES)},
        "merges": ["▁ a"],
    },
    "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, {"type": "Fuse"}]},
}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, "▁a </s> a"),
        ({"legacy": True}, "▁a </s> ▁a"),
        ({"add_prefix_space": False}, "a </s> a"),
    ],
)
def test_the_settings_of_a_llama_tokenizer_place_its_spaces(text, settings, expected):
    settings = settings | {"tokenizer_class": "LlamaTokenizerFast"}
    found = text({"tokenizer.json": LLAMA_2, SETTINGS: settings}).encode("a</s>a", raw=True)
    assert found == [PIECES.index(piece) for piece in expected.split()]


def test_characters_made_of_byte_tokens_appear_once(text):
    tokens = [PIECES.index(piece) for piece in ["<0xC3>", "<0xA9>"] * 2 + ["a"]]
    assert "".join(text({"tokenizer.json": LLAMA_2}).decode(tokens)) == "ééa"


def test_a_tokenizer_setting_that_changes_the_prompt_is_refused(text):
    with pytest.raises(ModelError, match="split_special_tokens = True is not supported"):
        text({SETTINGS: {"split_special_tokens": True}})


def test_a_prompt_must_be_text(text):
    with pytest.raises(ModelError, match="not valid text"):
        text({}).encode("\udcff", raw=True)


END = WORDS.index("xy")


@pytest.mark.parametrize(
    "files",
    [
        {"generation_config.json": {"eos_token_id": END}},
        {"generation_config.json": {"eos_token_id": [1, END]}},
        {"config.json": {"eos_token_id": [1, END]}},
        {SETTINGS: {"eos_token": "xy"}},
        {MAP: {"eos_token": "xy"}},
    ],
)
def test_each_of_a_folders_end_tokens_ends_the_answer(text, files):
    assert "".join(text(files).decode(numbered("ab xy cd"))) == "ab"


@pytest.mark.parametrize("role", ["eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"])
def test_each_of_a_gguf_files_end_tokens_ends_the_answer(gguf_text, role):
    assert "".join(gguf_text(**{f"{role}_token_id": END}).decode(numbered("ab xy cd"))) == "ab"


@pytest.mark.parametrize("word", ["<|im_end|>", "<|eot_id|>", "<|end_of_text|>", "<reponame>"])
def test_a_gguf_token_ends_the_answer_by_its_spelling(gguf_text, word):
    made = gguf_text(tokens=[*WORDS, word], token_type=[3, 3] + [1] * 270)
    assert made.encode(word, raw=True) == [271]
    assert "".join(made.decode([END, 271, END])) == "xy"


@pytest.mark.parametrize("template", ["ab", "{{ bos_token }}ab{{ eos_token }}"])
def test_a_gguf_file_adds_its_first_and_last_token_once(gguf_text, template):
    made = gguf_text(template, add_bos_token=True, add_eos_token=True)
    assert made.encode("ab", raw=False) == made.encode("ab", raw=True) == numbered("<s> ab </s>")


def test_a_gguf_files_template_sees_the_date(gguf_text):
    before = time.strftime("%d %b %Y")
    assert rendered(gguf_text("{{ date_string }}")) in (before, time.strftime("%d %b %Y"))

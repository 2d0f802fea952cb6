"""examples/llm with a tiny random model, against NumPy. tests/real_model has a trained one."""

import json
import shutil
import sys

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import llama_reference as reference
import model as engine
import run
from checkpoint import Kind, ModelError, load
from text import Text

# No size fills a whole tile or group, and the vocabulary is odd.
CONFIG = {
    "model_type": "llama",
    "vocab_size": 271,
    "hidden_size": 96,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 40,
    "max_position_embeddings": 300,
    "rms_norm_eps": 2**-16,
    "rope_theta": 5000.0,
    "rope_scaling": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    },
    "tie_word_embeddings": False,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
WEIGHTS = {
    name: data.astype(ml_dtypes.bfloat16).astype(np.float32)
    for name, data in reference.random_weights(CONFIG).items()
}
# A byte-level tokenizer spells bytes that do not print as letters from U+0100 on: a space is Ġ.
PRINTING = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTES = PRINTING + [byte for byte in range(256) if byte not in PRINTING]
MERGES = ["t h", "th e", "Ġ the", "e r", "u s", "us er", "1 2", "12 3", "123 4", "a b", "c d"]
MERGES += ["ab cd", "x y"]
WORDS = ["<s>", "</s>", *map(chr, [*PRINTING, *range(256, 324)])]
WORDS += [pair.replace(" ", "") for pair in MERGES]
TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.role }}: {{ m.content }}{% endfor %}\n>"
INDEX = "model.safetensors.index.json"


def write_folder(folder, weights=WEIGHTS, **changes):
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    names = sorted(weights)
    for shard in (0, 1):
        part = {name: weights[name].astype(ml_dtypes.bfloat16) for name in names[shard::2]}
        save_file(part, folder / f"model-{shard}.safetensors")
    index = {name: f"model-{number % 2}.safetensors" for number, name in enumerate(names)}
    (folder / INDEX).write_text(json.dumps({"weight_map": index}))


def without(name):
    return {other: data for other, data in WEIGHTS.items() if other != name}


def mixed(name):
    """As in real files, the formats differ, and the kernels do not read one of them."""
    return "Q8_0" if "mlp" in name else "Q4_1" if "lm_head" in name else "Q4_0"


def write_tokenizer(folder):
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [{"id": n, "content": WORDS[n], "special": True} | plain for n in (0, 1)],
        "pre_tokenizer": level,
        "model": {"type": "BPE", "vocab": {w: n for n, w in enumerate(WORDS)}, "merges": MERGES},
        "decoder": level,
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    end = {"__type": "AddedToken", "content": "</s>"}
    chat = {"bos_token": "<s>", "eos_token": end, "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(chat))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    write_tokenizer(folder)
    write_folder(folder)
    reference.write_gguf(folder / "mixed.gguf", CONFIG, reference.quantized(WEIGHTS, mixed), folder)
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


@pytest.fixture
def command(monkeypatch, capsys):
    def main(*arguments):
        monkeypatch.setattr(sys, "argv", ["run.py", *map(str, arguments)])
        run.main()
        return capsys.readouterr().out

    return main


def check(model, weights, length, count):
    prompt = np.random.default_rng(length).integers(CONFIG["vocab_size"], size=length).tolist()
    answer = list(model.generate(prompt, count))
    expected = reference.logits_after(CONFIG, weights, prompt + answer[:-1], length - 1)
    assert len(answer) == count and answer == expected.argmax(axis=1).tolist()
    # Keys and values are kept as float16.
    logits = model.logits.numpy()[: CONFIG["vocab_size"]]
    np.testing.assert_allclose(logits, expected[-1], rtol=0, atol=2**-10 * np.ptp(expected[-1]))


def test_greedy_tokens_and_logits_match_numpy(device, folder, monkeypatch):
    monkeypatch.setattr(engine, "BATCH", 120)
    model = engine.Model(device, load(str(folder)), 300)
    # Two batches and the tokens left over, then more keys than attention takes in one round.
    check(model, WEIGHTS, 245, 20)
    check(model, WEIGHTS, 1, 64)


def test_a_gguf_file_keeps_its_formats(device, folder):
    model = engine.Model(device, load(str(folder / "mixed.gguf")), 300)
    assert [matrix.bits for matrix in (*model.layers[0], model.output)] == [4, 4, 8, 8, 16]
    check(model, reference.dequantized(reference.quantized(WEIGHTS, mixed)), 40, 20)


@pytest.mark.parametrize("kind", ["Q8_0", "Q4_0"])
def test_weights_are_quantized_on_loading_and_may_be_tied(device, copy, kind):
    tied = without(reference.OUTPUT)
    write_folder(copy, tied, tie_word_embeddings=True)
    model = engine.Model(device, load(str(copy)), 20, Kind[kind])
    check(model, reference.dequantized(reference.quantized(tied, kind)), 3, 10)


def test_the_context_bounds_the_prompt_and_the_answer(device, folder):
    model = engine.Model(device, load(str(folder)), 8)
    assert len(list(model.generate([5] * 6, 100))) == 2
    for prompt in ([5] * 8, []):
        with pytest.raises(ModelError, match=f"has {len(prompt)} tokens.*context of 8"):
            next(model.generate(prompt, 1))
    with pytest.raises(ModelError, match="not among the 271"):
        next(model.generate([271], 1))


def test_samples_follow_the_softmax(device, folder):
    model, count, temperature = engine.Model(device, load(str(folder)), 2), 300, 0.25
    drawn = [next(model.generate([7], 1, temperature, seed)) for seed in range(count)]
    assert drawn[5] == next(model.generate([7], 1, temperature, 5))
    chances = np.exp(reference.logits_after(CONFIG, WEIGHTS, [7])[0] / temperature)
    expected = count * chances / chances.sum()
    assert np.all(np.abs(np.bincount(drawn, minlength=271) - expected) < 4 * expected**0.5 + 2)


def test_weights_that_are_not_numbers_are_an_error(device, copy):
    write_folder(copy, WEIGHTS | {"model.norm.weight": np.full(96, np.nan)})
    with pytest.raises(ModelError, match="not finite"):
        next(engine.Model(device, load(str(copy)), 2).generate([7], 1))


def numbered(words):
    return [WORDS.index(word) for word in words.split()]


@pytest.mark.parametrize("file", ["", "mixed.gguf"])
def test_text_goes_to_tokens_and_back(folder, file):
    text = Text(load(str(folder / file)))
    assert text.encode("then the", raw=True) == numbered("the n Ġthe")
    assert text.encode("then", raw=False) == numbered("<s> user : Ġthe n >")
    tokens = text.encode("thé 世界", raw=True)
    assert "".join(text.decode([*tokens, CONFIG["eos_token_id"], *tokens])) == "thé 世界"


@pytest.mark.parametrize(("split", "words"), [("smollm", "1 2 3 4"), ("llama-bpe", "<s> 123 4")])
def test_a_gguf_file_names_its_way_to_split_text(copy, split, words):
    rewrite_gguf(copy, folder=copy, split=split)
    assert Text(load(str(copy / "mixed.gguf"))).encode("1234", raw=True) == numbered(words)


def test_the_command_prints_the_answer(folder, command):
    tokens = numbered("the n")
    for _ in range(12):
        tokens.append(reference.logits_after(CONFIG, WEIGHTS, tokens)[-1].argmax())
    spelt = "".join(WORDS[token] for token in tokens[2:])
    answer = bytes(BYTES[WORDS.index(letter) - 2] for letter in spelt)
    # Random bytes may end in the middle of a character.
    expected = answer.decode(errors="replace").rstrip("\ufffd")
    assert command("then", "--model", folder, "--raw", "--tokens", 12) == f"{expected}\n"


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def rewrite_gguf(copy, **options):
    reference.write_gguf(
        copy / "mixed.gguf", CONFIG, reference.quantized(WEIGHTS, "F16"), **options
    )


@pytest.mark.parametrize(
    ("file", "spoil", "message"),
    [
        ("none.gguf", lambda f: None, "no file or folder"),
        ("config.json", lambda f: None, "not a model"),
        ("mixed.gguf", lambda f: cut(f / "mixed.gguf", 0), "cut off"),
        ("mixed.gguf", lambda f: cut(f / "mixed.gguf", 900), "cut off"),
        ("mixed.gguf", lambda f: cut(f / "mixed.gguf", -100), "cut off"),
        ("mixed.gguf", lambda f: rewrite_gguf(f, architecture="mamba"), "'mamba' is not supported"),
        ("mixed.gguf", rewrite_gguf, "tokenizer.*'none'"),
        ("", lambda f: (f / "config.json").unlink(), "config.json"),
        ("", lambda f: cut(f / "config.json", 50), "cut off"),
        ("", lambda f: (f / "config.json").write_text("{}"), "lacks the setting 'model_type'"),
        ("", lambda f: (f / "config.json").write_text("[]"), "not a model"),
        ("", lambda f: cut(f / "model-1.safetensors", -100), "cut off"),
        ("", lambda f: (f / "model-1.safetensors").unlink(), "no file model-1.safetensors"),
        ("", lambda f: write_folder(f, without("model.norm.weight")), "lacks the tensor"),
        ("", lambda f: write_folder(f, without(reference.OUTPUT)), "lacks the tensor output"),
        ("", lambda f: write_folder(f, head_dim=48), r"attn_q is \(160, 96\)"),
        ("", lambda f: write_folder(f, WEIGHTS | {"freq_gate": np.ones(4)}), "freq_gate"),
        ("", lambda f: cut(f / "tokenizer.json", 100), "tokenizer"),
        ("", lambda f: (f / "tokenizer_config.json").write_text("{}"), "no chat template"),
        ("", lambda f: (f / "chat_template.jinja").write_text("{% if"), "template fails"),
        ("", lambda f: write_folder(f, model_type="gpt2"), "'gpt2' is not supported"),
        ("", lambda f: write_folder(f, rope_scaling={"type": "yarn"}), "'yarn' is not supported"),
        ("", lambda f: write_folder(f, num_key_value_heads=4), r"attn_k is \(80, 96\)"),
        ("", lambda f: write_folder(f, num_hidden_layers=1), "model.layers.1.* is not supported"),
        ("", lambda f: write_folder(f, WEIGHTS | {"lm_head.bias": np.ones(271)}), "bias"),
        ("", lambda f: write_folder(f, {n: w * 1e7 for n, w in WEIGHTS.items()}), "into F16"),
        ("", lambda f: write_folder(f, max_position_embeddings=4), "context of 4"),
    ],
)
def test_a_bad_model_is_an_error_that_says_why(copy, command, file, spoil, message):
    spoil(copy)
    with pytest.raises(SystemExit, match=f"^error: .*{message}"):
        command("hello", "--model", copy / file)

"""examples/llm reads weights and settings as transformers 5.27 and llama.cpp do, or refuses."""

import gc
import json

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from test_llm import CONFIG, INDEX, WEIGHTS, without, write_folder

import llama_reference as reference
from checkpoint import ModelError, load

NORM = "model.norm.weight"
PLAIN = CONFIG | {"rope_scaling": None}
SPEEDS = 5000.0 ** (-np.arange(20) / 20)


def values(checkpoint, name):
    return checkpoint.tensors[name]()[1]


def write_gguf(folder, **options):
    reference.write_gguf(folder / "m.gguf", PLAIN, reference.quantized(WEIGHTS, "F32"), **options)
    return str(folder / "m.gguf")


LINEAR = {"rope_type": "linear", "factor": 4}
LLAMA_3 = CONFIG["rope_scaling"]


@pytest.mark.parametrize(
    ("changes", "slowdowns"),
    [
        ({"rope_scaling": {"type": "linear", "factor": 4}}, 4),
        ({"rope_parameters": LINEAR | {"rope_theta": 5000}, "rope_theta": 7}, 4),
        ({"rope_scaling": LINEAR, "rope_parameters": {"rope_type": "default"}}, 4),
        ({"rope_parameters": LLAMA_3}, reference.slowdowns(CONFIG)),
        (
            {
                "rope_scaling": LLAMA_3 | {"original_max_position_embeddings": 8},
                "original_max_position_embeddings": 64,
            },
            reference.slowdowns(CONFIG),
        ),
        ({"type": "chat", "hidden_act": "swish", "sliding_window": 300, "mlp_bias": False}, 1),
        ({"partial_rotary_factor": 1.0, "quantization_config": None, "pretraining_tp": 2}, 1),
    ],
)
def test_a_config_sets_the_rotation(tmp_path, changes, slowdowns):
    write_folder(tmp_path, **PLAIN | changes)
    np.testing.assert_allclose(load(str(tmp_path)).frequencies, SPEEDS / slowdowns)


@pytest.mark.parametrize(
    ("fields", "slowdown"),
    [
        ({"scale_linear": 4.0}, 4),
        ({"scaling.factor": 2.0, "scale_linear": 4.0}, 2),
        ({"scaling.factor": 2.0, "scaling.type": "linear"}, 2),
        ({"scaling.factor": 2.0, "scaling.type": "none"}, 1),
        ({"scaling.factor": 0.0}, 1),
    ],
)
def test_a_gguf_file_sets_the_rotation(tmp_path, fields, slowdown):
    file = write_gguf(tmp_path, fields={f"llama.rope.{key}": v for key, v in fields.items()})
    np.testing.assert_allclose(load(file).frequencies, SPEEDS / slowdown)


def test_absent_settings_have_the_defaults_of_transformers(tmp_path):
    write_folder(tmp_path)
    config = {name: CONFIG[name] for name in CONFIG if name.startswith(("model", "num", "hidden"))}
    (tmp_path / "config.json").write_text(json.dumps(config | {"num_key_value_heads": None}))
    found = load(str(tmp_path))
    assert (found.key_heads, found.context, found.epsilon, found.tied) == (4, 2048, 1e-6, False)
    np.testing.assert_allclose(found.frequencies, 1e4 ** (-np.arange(12) / 12))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_act", "gelu"),
        ("attention_bias", True),
        ("mlp_bias", True),
        ("is_causal", False),
        ("partial_rotary_factor", 0.5),
        ("sliding_window", 299),
        ("attention_chunk_size", 16),
        ("layer_types", ["full_attention", "sliding_attention"]),
        ("rope_parameters", {"full_attention": LINEAR}),
        ("quantization_config", {"quant_method": "fp8"}),
        ("transformers_weights", "other.safetensors"),
        ("repetition_penalty", 1.2),
    ],
)
def test_a_config_that_changes_the_answer_is_refused_by_name(tmp_path, name, value):
    write_folder(tmp_path, **PLAIN | {name: value})
    with pytest.raises(ModelError, match=f"{name}.* is not supported"):
        load(str(tmp_path))


@pytest.mark.parametrize(
    ("name", "idle", "active"),
    [
        ("repetition_penalty", 1.0, 1.1),
        ("no_repeat_ngram_size", 0, 3),
        ("num_beams", 1, 4),
        ("min_new_tokens", 0, 5),
        ("suppress_tokens", [], [0]),
        ("bad_words_ids", None, [[3]]),
        ("forced_bos_token_id", None, 0),
        ("stop_strings", None, "User:"),
    ],
)
def test_a_generation_setting_is_refused_if_it_changes_a_greedy_answer(
    tmp_path, name, idle, active
):
    write_folder(tmp_path)
    file, sampling = tmp_path / "generation_config.json", {"do_sample": True, "top_p": 0.9}
    file.write_text(json.dumps(sampling | {name: idle}))
    assert load(str(tmp_path)).layers == 2
    file.write_text(json.dumps(sampling | {name: active}))
    with pytest.raises(ModelError, match=f"generation_config.json, {name} = "):
        load(str(tmp_path))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("llama.rope.scaling.type", "yarn", "rotary scaling 'yarn'"),
        ("llama.rope.scaling.attn_factor", 1.5, "attn_factor"),
        ("llama.rope.dimension_count", 20, "dimension_count"),
        ("llama.attention.value_length", 32, "value_length"),
        ("llama.attention.causal", False, "causal"),
        ("llama.attention.head_count_kv", [2, 1], "head_count"),
        ("llama.expert_count", 8, "expert_count"),
        ("general.sampling.penalty_repeat", 1.5, "penalty_repeat"),
        ("tokenizer.ggml.suppress_tokens", [3], "suppress_tokens"),
    ],
)
def test_a_gguf_key_that_changes_the_answer_is_refused_by_name(tmp_path, key, value, message):
    with pytest.raises(ModelError, match=f"{message}.* is not supported"):
        load(write_gguf(tmp_path, fields={key: value}))


def test_an_adapter_is_not_left_out(tmp_path):
    write_folder(tmp_path)
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(ModelError, match="adapter_config.json"):
        load(str(tmp_path))


@pytest.mark.parametrize(
    ("dtype", "name"),
    [(ml_dtypes.float8_e4m3fn, "F8_E4M3"), (ml_dtypes.float8_e5m2, "F8_E5M2"), (np.int8, "I8")],
)
def test_quantized_safetensors_are_refused_by_dtype(tmp_path, dtype, name):
    write_folder(tmp_path)
    save_file(WEIGHTS | {NORM: np.ones(96, dtype)}, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match=f"dtype {name} of {NORM}"):
        load(str(tmp_path))


def test_stored_frequencies_are_passed_over(tmp_path):
    names = ["model.rotary_emb.inv_freq", "model.layers.0.self_attn.rotary_emb.inv_freq"]
    write_folder(tmp_path, WEIGHTS | dict.fromkeys(names, SPEEDS))
    assert len(load(str(tmp_path)).tensors) == len(WEIGHTS)


def test_a_tied_matrix_may_be_stored_as_the_output(tmp_path):
    write_folder(tmp_path, without(reference.EMBEDDING), tie_word_embeddings=True)
    found = values(load(str(tmp_path)), "token_embd.weight")
    np.testing.assert_array_equal(found, WEIGHTS[reference.OUTPUT])


def test_a_single_file_goes_before_the_index_and_the_index_before_other_shards(tmp_path):
    write_folder(tmp_path)
    for name in ("model-00.safetensors", "model-2.safetensors"):
        save_file({NORM: np.zeros(96), "stale": np.zeros(1)}, tmp_path / name)
    found = load(str(tmp_path))
    assert len(found.tensors) == len(WEIGHTS)
    np.testing.assert_array_equal(values(found, "output_norm.weight"), WEIGHTS[NORM])
    save_file(WEIGHTS | {NORM: np.full(96, 3.0)}, tmp_path / "model.safetensors")
    assert np.all(values(load(str(tmp_path)), "output_norm.weight") == 3)


def test_shards_need_an_index_only_if_they_overlap(tmp_path):
    write_folder(tmp_path)
    (tmp_path / INDEX).unlink()
    assert len(load(str(tmp_path)).tensors) == len(WEIGHTS)
    save_file({NORM: np.zeros(96)}, tmp_path / "model-2.safetensors")
    with pytest.raises(ModelError, match=f"Several files hold {NORM}"):
        load(str(tmp_path))


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"gone": "model-0.safetensors"}, "model-0.safetensors lacks the tensor gone"),
        ({NORM: "../model-0.safetensors"}, "no file ../model-0.safetensors"),
    ],
)
def test_an_index_must_match_its_folder(tmp_path, index, message):
    (inner := tmp_path / "inner").mkdir()
    write_folder(tmp_path)
    write_folder(inner)
    (inner / INDEX).write_text(json.dumps({"weight_map": index}))
    with pytest.raises(ModelError, match=message):
        load(str(inner))


def test_a_split_gguf_file_is_read_whole_or_not_at_all(tmp_path):
    write_gguf(tmp_path, most=8)
    first, second, third = sorted(tmp_path.iterdir())
    found = load(str(first))
    assert len(found.tensors) == len(WEIGHTS)
    down = WEIGHTS["model.layers.1.mlp.down_proj.weight"]
    np.testing.assert_array_equal(values(found, "blk.1.ffn_down.weight"), down)
    with pytest.raises(ModelError, match="Name the first, .-00001-of-00003.gguf"):
        load(str(second))
    # Windows deletes no file that is mapped.
    del found
    gc.collect()
    third.unlink()
    with pytest.raises(ModelError, match="no file m-00003-of-00003.gguf"):
        load(str(first))
    third.write_bytes(second.read_bytes())
    with pytest.raises(ModelError, match="not part 3 of 3"):
        load(str(first))

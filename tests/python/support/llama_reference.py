"""Llama in NumPy and float64, and files of such models. It shares nothing with examples/llm.

A model is a config, as in config.json, and its weights by their names in a safetensors file.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np

EMBEDDING, OUTPUT = "model.embed_tokens.weight", "lm_head.weight"


def head_size(config):
    return config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]


def each(function, weights):
    """NumPy releases the GIL, so a large model takes all the cores."""
    with ThreadPoolExecutor() as pool:
        return dict(zip(weights, pool.map(function, weights, weights.values()), strict=True))


def random_weights(config):
    width, inner = config["hidden_size"], config["intermediate_size"]
    queries = config["num_attention_heads"] * head_size(config)
    keys = config["num_key_value_heads"] * head_size(config)
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (inner, width),
        "mlp.up_proj": (inner, width),
        "mlp.down_proj": (width, inner),
    }
    shapes = {EMBEDDING: (config["vocab_size"], width), "model.norm.weight": (width,)}
    if not config["tie_word_embeddings"]:
        shapes[OUTPUT] = shapes[EMBEDDING]
    for index in range(config["num_hidden_layers"]):
        shapes |= {f"model.layers.{index}.{name}.weight": shape for name, shape in layer.items()}

    def draw(name, shape):
        numbers = np.random.default_rng(list(name.encode())).random(shape, np.float32)
        numbers -= 0.5
        numbers *= 1 if len(shape) == 1 else (12 / shape[1]) ** 0.5
        return numbers + 1 if len(shape) == 1 else numbers

    return each(draw, shapes)


def quantized(weights, kind):
    """Each weight's format and data in GGUF. `kind` names the format, or finds it by weight."""

    def quantize(name, data):
        chosen = "F32" if data.ndim == 1 else kind(name) if callable(kind) else kind
        chosen = gguf.GGMLQuantizationType[chosen]
        return chosen, gguf.quantize(data, chosen)

    return each(quantize, weights)


def dequantized(stored):
    return each(lambda _, weight: gguf.dequantize(weight[1], weight[0]), stored)


def slowdowns(config):
    """By how much Llama 3 slows the rotation of each pair, from its wavelength."""
    size, scaling = head_size(config), config.get("rope_scaling")
    if not scaling:
        return np.ones(size // 2)
    wavelengths = 2 * np.pi * config["rope_theta"] ** (np.arange(size // 2) * 2 / size)
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    blend = (scaling["original_max_position_embeddings"] / wavelengths - low) / (high - low)
    blend = blend.clip(0, 1)
    return 1 / (blend + (1 - blend) / scaling["factor"])


def logits_after(config, weights, tokens, start=0):
    """The logits that follow each of `tokens[start:]`."""
    size, count = head_size(config), len(tokens)
    speeds = config["rope_theta"] ** (-np.arange(size // 2) * 2 / size) / slowdowns(config)
    turns = np.exp(1j * np.outer(np.arange(count), speeds))
    later = np.triu(np.full((count, count), -np.inf), 1)

    def norm(x, name):
        mean = (x * x).mean(axis=-1, keepdims=True)
        return x / np.sqrt(mean + config["rms_norm_eps"]) * weights[f"{name}.weight"]

    def times(x, name):
        return x @ weights[f"{name}.weight"].astype(np.float64).T

    def heads(x, name, turned=True):
        x = times(x, name).reshape(count, -1, size).swapaxes(0, 1)
        if turned:
            z = (x[..., : size // 2] + 1j * x[..., size // 2 :]) * turns
            x = np.concatenate([z.real, z.imag], axis=-1)
        return x.repeat(config["num_attention_heads"] // len(x), axis=0)

    x = weights[EMBEDDING][tokens].astype(np.float64)
    for index in range(config["num_hidden_layers"]):
        layer = f"model.layers.{index}"
        h = norm(x, f"{layer}.input_layernorm")
        q, k, v = (heads(h, f"{layer}.self_attn.{part}_proj", part != "v") for part in "qkv")
        scores = q @ k.swapaxes(1, 2) / np.sqrt(size) + later
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = shares / shares.sum(axis=-1, keepdims=True) @ v
        x += times(mixed.swapaxes(0, 1).reshape(count, -1), f"{layer}.self_attn.o_proj")
        h = norm(x, f"{layer}.post_attention_layernorm")
        gate, up = times(h, f"{layer}.mlp.gate_proj"), times(h, f"{layer}.mlp.up_proj")
        x += times(gate * (1 + np.tanh(gate / 2)) / 2 * up, f"{layer}.mlp.down_proj")
    output = OUTPUT if OUTPUT in weights else EMBEDDING
    return times(norm(x[start:], "model.norm"), output.removesuffix(".weight"))


def write_gguf(
    path, config, stored, folder=None, architecture="llama", split="smollm", fields=None, most=0
):
    """With the byte-level tokenizer of the model in `folder`, or with none.

    `fields` are added last, and `most` tensors go into each part of a split file.
    """
    writer, size = gguf.GGUFWriter(path, architecture, split_max_tensors=most), head_size(config)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(size)
    writer.add_value_length(size)
    writer.add_rope_dimension_count(size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_tokenizer_model("gpt2" if folder else "none")
    if folder:
        tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
        added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
        numbers, merges = tokenizer["model"]["vocab"] | added, tokenizer["model"]["merges"]
        words = sorted(numbers, key=numbers.get)
        roles = [gguf.TokenType.CONTROL if w in added else gguf.TokenType.NORMAL for w in words]
        writer.add_tokenizer_pre(split)
        writer.add_token_list(words)
        writer.add_token_types(roles)
        writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
        writer.add_bos_token_id(config["bos_token_id"])
        writer.add_eos_token_id(config["eos_token_id"])
        chat = json.loads((folder / "tokenizer_config.json").read_bytes())
        writer.add_chat_template(chat["chat_template"])
    for key, value in (fields or {}).items():
        writer.kv_data[0].pop(key, None)
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else None
        writer.add_key_value(key, value, kind or gguf.GGUFValueType.get_type(value))
    if config.get("rope_scaling"):
        writer.add_tensor("rope_freqs.weight", slowdowns(config).astype(np.float32))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, (kind, data) in stored.items():
        if "q_proj" in name or "k_proj" in name:
            # GGUF puts the two numbers that turn together side by side.
            rows = np.arange(len(data))
            data = data[rows - rows % size + rows % size // 2 + rows % 2 * (size // 2)]
        writer.add_tensor(names.get_name(name, [".weight"]), data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()

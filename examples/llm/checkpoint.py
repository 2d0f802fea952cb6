"""Reads a Llama model's sizes and weights from the hub, a folder or a GGUF file."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  It teaches NumPy the bfloat16 of most safetensors files.
import numpy as np
import safetensors
from numpy.typing import NDArray

import refusals
from files import Files, on_hub
from refusals import ModelError, require, require_plain
from shards import gguf_tensors, safetensors_files

DEFAULT = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXT_FILES = ["tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]
TEXT_FILES += ["added_tokens.json", "chat_template.jinja", "chat_template.json"]
Kind = gguf.GGMLQuantizationType
Tensor = tuple[Kind, NDArray[Any]]


@dataclasses.dataclass
class Checkpoint:
    path: Path
    settings: dict[str, Any]
    """All of config.json, or of the GGUF file's fields."""
    layers: int
    heads: int
    key_heads: int
    context: int
    epsilon: float
    tied: bool
    """Whether the embedding may stand in for a missing output matrix."""
    frequencies: NDArray[np.float64]
    """The angle by which each pair of a head's numbers turns from one position to the next."""
    tensors: dict[str, Callable[[], Tensor]]
    """By their names in GGUF, and with their rows in its order."""


def load(name: str) -> Checkpoint:
    path = Path(name).expanduser()
    try:
        with np.errstate(divide="raise", invalid="raise"):
            if path.is_file():
                return from_gguf(path)
            if path.is_dir():
                return from_folder(Files(path))
            if path.suffix == ".gguf" or name.startswith((".", "/", "~")):
                raise ModelError(f"There is no file or folder {name}.")
            return from_folder(on_hub(name))
    except KeyError as error:
        raise ModelError(f"{name} lacks the setting {error}.") from error
    except OSError as error:
        raise ModelError(f"Cannot read the model {name}: {error}") from error
    except (
        ValueError, TypeError, IndexError, AttributeError, ArithmeticError,
        safetensors.SafetensorError,
    ) as error:  # fmt: skip
        raise ModelError(f"{name} is cut off, damaged or not a model ({error}).") from error


def frequencies(theta: float, head_size: int) -> NDArray[np.float64]:
    return theta ** (-np.arange(0, head_size, 2) / head_size)


def from_gguf(path: Path) -> Checkpoint:
    reader = gguf.GGUFReader(path)
    fields = {name: field.contents() for name, field in reader.fields.items()}
    tensors = {t.name: lambda t=t: (t.tensor_type, t.data) for t in gguf_tensors(path, reader)}
    architecture = fields["general.architecture"]
    require(architecture == "llama", f"The architecture '{architecture}'")
    heads = fields["llama.attention.head_count"]
    key_heads = fields.get("llama.attention.head_count_kv", heads)
    require(list not in (type(heads), type(key_heads)), "A head_count for each layer")
    size = fields.get("llama.attention.key_length", fields["llama.embedding_length"] // heads)
    whole = {"llama.rope.dimension_count": [size], "llama.attention.value_length": [size]}
    require_plain(fields, refusals.GGUF | whole, path.name)
    angles = frequencies(fields.get("llama.rope.freq_base", 1e4), size)
    scaling = fields.get("llama.rope.scaling.type", "linear")
    require(scaling in ("none", "linear"), f"The rotary scaling '{scaling}'")
    if scaling == "linear":
        angles /= (
            fields.get("llama.rope.scaling.factor", fields.get("llama.rope.scale_linear")) or 1
        )
    if slowdowns := tensors.pop("rope_freqs.weight", None):
        kind, data = slowdowns()
        angles /= gguf.dequantize(data, kind).reshape(angles.shape)
    sizes = fields["llama.block_count"], heads, key_heads, fields["llama.context_length"]
    epsilon = fields["llama.attention.layer_norm_rms_epsilon"]
    return Checkpoint(path, fields, *sizes, epsilon, True, angles, tensors)


def scaled_frequencies(config: dict[str, Any], size: int, context: int) -> NDArray[np.float64]:
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    require(dict not in map(type, rope.values()), "A set of rope_parameters for each layer type")
    require_plain(rope, {"partial_rotary_factor": [1]}, "config.json")
    scaling = rope.get("rope_type", rope.get("type", "default"))
    require(scaling in ("default", "linear", "llama3"), f"The rotary scaling '{scaling}'")
    angles = frequencies(rope.get("rope_theta", config.get("rope_theta", 1e4)), size)
    if scaling == "llama3":
        trained = (rope | config).get("original_max_position_embeddings", context)
        band = [rope["low_freq_factor"], rope["high_freq_factor"]]
        require(band[0] <= band[1], "A low_freq_factor above the high_freq_factor")
        return angles * np.interp(trained * angles / (2 * np.pi), band, [1 / rope["factor"], 1])
    return angles / rope["factor"] if scaling == "linear" else angles


def from_folder(files: Files) -> Checkpoint:
    """The settings are checked, and all small files fetched, before the weights are."""
    config = files.json("config.json")
    require(config["model_type"] == "llama", f"The architecture '{config['model_type']}'")
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    context = config.get("max_position_embeddings", 2048)
    require_plain(
        config, refusals.CONFIG | {"layer_types": [["full_attention"] * layers]}, "config.json"
    )
    for window in ("sliding_window", "attention_chunk_size"):
        require((config.get(window) or context) >= context, f"A {window} shorter than the context")
    size = config.get("head_dim") or config["hidden_size"] // heads
    angles = scaled_frequencies(config, size, context)
    generation = "generation_config.json" if files.has("generation_config.json") else "config.json"
    require_plain(files.json(generation), refusals.GENERATION, generation)
    require(not files.has("adapter_config.json"), "An adapter (adapter_config.json)")
    for name in TEXT_FILES:
        files.has(name)

    def read(file: Any, name: str) -> Tensor:
        data = file.get_tensor(name).astype(np.float32)
        # Numbers that turn together are half a head apart here, and neighbours in GGUF.
        if name.endswith(("q_proj.weight", "k_proj.weight")) and len(data) % size == 0:
            data = (
                data.reshape(len(data) // size, 2, size // 2, -1).swapaxes(1, 2).reshape(data.shape)
            )
        return Kind.F32, data

    names, tensors = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers), {}
    for name, file in safetensors_files(files).items():
        # Old checkpoints hold the frequencies, which the settings decide all the same.
        if not name.endswith("rotary_emb.inv_freq"):
            dtype = file.get_slice(name).get_dtype()
            require(dtype in ("BF16", "F16", "F32", "F64"), f"The dtype {dtype} of {name}")
            known = names.get_name(name, [".weight", ".bias"]) or name
            require(known not in tensors, f"A second tensor in the place of {name}")
            tensors[known] = lambda file=file, name=name: read(file, name)
    tied = config.get("tie_word_embeddings", False)
    if tied and "token_embd.weight" not in tensors and "output.weight" in tensors:
        tensors["token_embd.weight"] = tensors.pop("output.weight")
    sizes = layers, heads, config.get("num_key_value_heads") or heads, context
    epsilon = config.get("rms_norm_eps", 1e-6)
    return Checkpoint(files.folder, config, *sizes, epsilon, tied, angles, tensors)

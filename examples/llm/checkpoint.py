"""Reads a Llama model's sizes and weights from the hub, a folder or a GGUF file."""

import dataclasses
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import huggingface_hub
import ml_dtypes  # noqa: F401  It teaches NumPy the bfloat16 of most safetensors files.
import numpy as np
import safetensors
from numpy.typing import NDArray

DEFAULT = "HuggingFaceTB/SmolLM2-135M-Instruct"
Kind = gguf.GGMLQuantizationType
Tensor = tuple[Kind, NDArray[Any]]


class ModelError(Exception):
    """A model or a prompt that cannot run."""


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
    frequencies: NDArray[np.float64]
    """The angle by which each pair of a head's numbers turns from one position to the next."""
    tensors: dict[str, Callable[[], Tensor]]
    """By their names in GGUF, and with their rows in its order."""


def require(supported: bool, what: str) -> None:
    if not supported:
        raise ModelError(f"{what} is not supported. This program runs plain Llama models.")


def load(name: str) -> Checkpoint:
    path = Path(name).expanduser()
    try:
        if path.is_file():
            return from_gguf(path)
        if path.is_dir():
            return from_folder(lambda _: path)
        if path.suffix == ".gguf" or name.startswith((".", "/", "~")):
            raise ModelError(f"There is no file or folder {name}.")
        return from_folder(
            lambda files: Path(huggingface_hub.snapshot_download(name, allow_patterns=files))
        )
    except KeyError as error:
        raise ModelError(f"{name} lacks the setting {error}.") from error
    except OSError as error:
        raise ModelError(f"Cannot get the model {name}: {error}") from error
    except (ValueError, TypeError, IndexError, safetensors.SafetensorError) as error:
        raise ModelError(f"{name} is cut off, damaged or not a model ({error}).") from error


def frequencies(theta: float, head_size: int) -> NDArray[np.float64]:
    return theta ** (-np.arange(0, head_size, 2) / head_size)


def from_gguf(path: Path) -> Checkpoint:
    reader = gguf.GGUFReader(path)
    fields = {name: field.contents() for name, field in reader.fields.items()}
    architecture = fields["general.architecture"]
    require(architecture == "llama", f"The architecture '{architecture}'")
    heads = fields["llama.attention.head_count"]
    size = fields.get("llama.attention.key_length", fields["llama.embedding_length"] // heads)
    require(fields.get("llama.rope.dimension_count", size) == size, "Rotating part of a head")
    scaling = fields.get("llama.rope.scaling.type", "none")
    require(scaling == "none", f"The rotary scaling '{scaling}'")
    tensors = {t.name: lambda t=t: (t.tensor_type, t.data) for t in reader.tensors}
    angles = frequencies(fields.get("llama.rope.freq_base", 1e4), size)
    if "rope_freqs.weight" in tensors:
        angles /= tensors["rope_freqs.weight"]()[1]
    layers, context = fields["llama.block_count"], fields["llama.context_length"]
    key_heads = fields.get("llama.attention.head_count_kv", heads)
    epsilon = fields["llama.attention.layer_norm_rms_epsilon"]
    return Checkpoint(path, fields, layers, heads, key_heads, context, epsilon, angles, tensors)


def from_folder(fetch: Callable[[list[str]], Path]) -> Checkpoint:
    """The settings are checked before the weights are fetched."""
    config = json.loads((fetch(["config.json"]) / "config.json").read_bytes())
    require(config["model_type"] == "llama", f"The architecture '{config['model_type']}'")
    require(config.get("hidden_act", "silu") == "silu", "An activation other than SiLU")
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    size = config.get("head_dim") or config["hidden_size"] // heads
    rope = config | (config.get("rope_parameters") or config.get("rope_scaling") or {})
    scaling = rope.get("rope_type", rope.get("type", "default"))
    require(scaling in ("default", "llama3"), f"The rotary scaling '{scaling}'")
    angles = frequencies(rope.get("rope_theta", 1e4), size)
    if scaling == "llama3":
        cycles = rope["original_max_position_embeddings"] * angles / (2 * np.pi)
        band = [rope["low_freq_factor"], rope["high_freq_factor"]]
        angles *= np.interp(cycles, band, [1 / rope["factor"], 1])

    def read(file: Any, name: str) -> Tensor:
        data = file.get_tensor(name).astype(np.float32)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # Numbers that turn together are half a head apart here, and neighbours in GGUF.
            data = data.reshape(-1, 2, size // 2, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        return Kind.F32, data

    folder, tensors = fetch(["*.json", "*.jinja", "model*.safetensors"]), {}
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for path in folder.glob("model*.safetensors"):
        file = safetensors.safe_open(path, "numpy")
        for name in file.keys():  # noqa: SIM118
            known = names.get_name(name, [".weight", ".bias"]) or name
            tensors[known] = lambda file=file, name=name: read(file, name)
    if not tensors:
        raise ModelError(f"{folder} has no model.safetensors.")
    key_heads, context = config.get("num_key_value_heads", heads), config["max_position_embeddings"]
    epsilon = config["rms_norm_eps"]
    return Checkpoint(folder, config, layers, heads, key_heads, context, epsilon, angles, tensors)

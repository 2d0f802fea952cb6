"""What this program refuses to run, because leaving it out would change the answer."""

from typing import Any

# Each setting has the values at which it does nothing. So does one that is absent or null.
CONFIG = {
    "hidden_act": ["silu", "swish"], "attention_bias": [False], "mlp_bias": [False],
    "is_causal": [True], "partial_rotary_factor": [1], "quantization_config": [{}],
    "per_layer_config": [{}], "transformers_weights": [],
}  # fmt: skip
GENERATION = {
    "repetition_penalty": [1], "encoder_repetition_penalty": [1], "no_repeat_ngram_size": [0],
    "encoder_no_repeat_ngram_size": [0], "min_length": [0, 1], "min_new_tokens": [0],
    "num_beams": [1], "penalty_alpha": [0], "guidance_scale": [1], "token_healing": [False],
    "bad_words_ids": [[]], "suppress_tokens": [[]], "begin_suppress_tokens": [[]],
    "sequence_bias": [[], {}], "stop_strings": [[]], "force_words_ids": [], "constraints": [],
    "forced_bos_token_id": [], "forced_eos_token_id": [], "dola_layers": [],
    "exponential_decay_length_penalty": [], "watermarking_config": [],
}  # fmt: skip
TOKENIZER = {
    "split_special_tokens": [False], "sanitize_control_tokens": [False],
    "fix_mistral_regex": [False],
}  # fmt: skip
GGUF = {
    "llama.attention.causal": [True], "llama.expert_count": [0],
    "llama.nextn_predict_layers": [0], "llama.rope.scaling.attn_factor": [1],
    "general.sampling.penalty_repeat": [1], "general.sampling.xtc_probability": [0],
    "tokenizer.ggml.suppress_tokens": [[]], "tokenizer.ggml.normalizer.nfc": [False],
    "prism.hadamard.version": [],
}  # fmt: skip


class ModelError(Exception):
    """A model or a prompt that cannot run."""


def require(supported: bool, what: str) -> None:
    if not supported:
        raise ModelError(f"{what} is not supported. This program runs plain Llama models.")


def require_plain(settings: dict[str, Any], plain: dict[str, list[Any]], file: str) -> None:
    for name, values in plain.items():
        value = settings.get(name)
        require(value is None or value in values, f"In {file}, {name} = {value!r:.80}")

"""examples/llm with the model that it downloads by default. `make test-llm` runs this."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from safetensors.numpy import load_file

import kernlet as kl
import llama_reference as reference
from checkpoint import DEFAULT, load
from helpers import ROOT, run_python
from model import Model
from text import Text

QUESTION = "Tell me a long story about a lighthouse keeper who finds 12 bottles on the beach."


@pytest.fixture(scope="module")
def checkpoint():
    return load(DEFAULT)


@pytest.fixture(scope="module")
def published(checkpoint):
    """The model's config and weights, read without the example."""
    config = json.loads((checkpoint.path / "config.json").read_bytes())
    weights = load_file(checkpoint.path / "model.safetensors")
    return config, {name: data.astype(np.float32) for name, data in weights.items()}


@pytest.fixture(scope="module")
def file(checkpoint, published, tmp_path_factory):
    path, (config, weights) = tmp_path_factory.mktemp("gguf") / "f16.gguf", published
    reference.write_gguf(path, config, reference.quantized(weights, "F16"), checkpoint.path)
    return path


@pytest.fixture(scope="module")
def answered(checkpoint):
    """The prompt, 64 greedy tokens, and the logits from which the last was chosen."""
    prompt = Text(checkpoint).encode(QUESTION, raw=False)
    model = Model(kl.Device("cpu"), checkpoint, len(prompt) + 64)
    return prompt, list(model.generate(prompt, 64)), model.logits.numpy()


def test_64_greedy_tokens_and_the_logits_match_numpy(published, answered):
    prompt, answer, logits = answered
    expected = reference.logits_after(*published, prompt + answer[:-1], len(prompt) - 1)
    assert len(answer) == 64 and answer == expected.argmax(axis=1).tolist()
    np.testing.assert_allclose(logits, expected[-1], rtol=0, atol=2**-10 * np.ptp(expected[-1]))


@pytest.mark.skipif(not shutil.which("llama-completion"), reason="llama.cpp is not installed")
def test_64_greedy_tokens_match_llama_cpp(checkpoint, file, answered):
    command = ["llama-completion", "--model", file, "--device", "none", "--ctx-size", "256"]
    command += ["--prompt", QUESTION, "--jinja", "--single-turn", "--no-display-prompt"]
    command += ["--temp", "0", "--predict", "64"]
    theirs = subprocess.run(command, input="", capture_output=True, text=True, check=True).stdout
    assert theirs.strip() == "".join(Text(checkpoint).decode(answered[1])).strip()


def test_a_gguf_file_gives_the_same_tokens_as_the_folder(checkpoint, file):
    prompt = "It's 2048 km  to Zürich,\n\n\tisn't it? 世界 🙂"
    from_file, from_folder = Text(load(str(file))), Text(checkpoint)
    assert from_file.encode(prompt, raw=False) == from_folder.encode(prompt, raw=False)


def test_the_command_answers_and_stops():
    program, question = ROOT / "examples/llm/run.py", "What is the capital of France?"
    result = run_python(kl.Device("cpu"), program, question, "--weights", "Q8_0")
    assert result.returncode == 0, result.stderr
    assert "Paris" in result.stdout and "<|" not in result.stdout and len(result.stdout) < 500

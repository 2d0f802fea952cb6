"""examples/llm beside llama.cpp's `llama-bench`, if that is on PATH. Both read the same file.

A GPU runs random weights in the shapes of Llama 3.2 1B, and `cpu` runs SmolLM2-135M.
"""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

import kernlet as kl
from harness import Report, race

sys.path += [str(Path(__file__).parents[1] / p) for p in ("examples/llm", "tests/python/support")]
import llama_reference as reference
from checkpoint import DEFAULT, load
from model import Model

PEER, PROMPT, ANSWER, CHECKED = "llama.cpp", 512, 128, 64
LLAMA_1B = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 131072,
    "rms_norm_eps": 1e-5,
    "rope_theta": 5e5,
    "tie_word_embeddings": True,
}


class File:
    """One model in one format. Devices share what the peers make of it."""

    def __init__(self, name: str, config: dict[str, Any], weights: dict[str, Any], kind: str):
        self.name, self.config, self.kind = f"{name}, {kind}", config, kind
        self.stored, self.folder = reference.quantized(weights, kind), tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name) / "model.gguf"
        reference.write_gguf(self.path, config, self.stored)
        self.prompt = np.random.default_rng(0).integers(config["vocab_size"], size=PROMPT).tolist()
        self.peer, self.logits = functools.cache(self.run_peer), functools.cache(self.run_reference)

    def run_peer(self, gpu: bool) -> dict[str, float]:
        """The seconds for a prompt and for an answer, each at llama.cpp's best setting."""
        command = ["llama-bench", "-m", self.path, "-o", "json"]
        command += ["-p", PROMPT, "-n", ANSWER, "-r", 3]
        if gpu:
            command += ["-ngl", 99, "-fa", 1]
        else:
            command += ["-dev", "none", "-fa", "0,1", "-t", len(os.sched_getaffinity(0))]
        best: dict[str, float] = {}
        for setting in [{}, {"GGML_VK_DISABLE_COOPMAT2": "1"}] if gpu else [{}]:
            output = subprocess.check_output(list(map(str, command)), env=os.environ | setting)
            for test in json.loads(output):
                assert not gpu or test["gpu_info"], "llama.cpp found no GPU"
                part = "answer" if test["n_gen"] else "prompt"
                best[part] = min(best.get(part, np.inf), float(np.median(test["samples_ns"])) / 1e9)
        return best

    def run_reference(self, answer: tuple[int, ...]) -> NDArray[np.float64]:
        weights, tokens = reference.dequantized(self.stored), [*self.prompt, *answer[:-1]]
        return reference.logits_after(self.config, weights, tokens, PROMPT - 1)

    def check(self, answer: tuple[int, ...], logits: NDArray[np.float32]) -> None:
        expected = self.logits(answer)
        error = 2**-10 * np.ptp(expected[-1])
        np.testing.assert_allclose(logits, expected[-1], rtol=0, atol=error)
        # Among so many random logits, the best two may lie closer than float16 can tell.
        assert np.all(expected[range(CHECKED), answer] >= expected.max(axis=1) - error)


@functools.cache
def files(gpu: bool) -> list[File]:
    if gpu:
        weights = reference.random_weights(LLAMA_1B)
        model, kinds = ("Llama 3.2 1B", LLAMA_1B, weights), ["F16", "Q4_0"]
    else:
        found = load(DEFAULT)
        weights = load_file(found.path / "model.safetensors")
        weights = {name: data.astype(np.float32) for name, data in weights.items()}
        model, kinds = ("SmolLM2-135M", found.settings, weights), ["F16", "Q8_0"]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(functools.partial(File, *model), kinds))


def measure(report: Report, device: kl.Device, file: File) -> tuple[tuple[int, ...], NDArray[Any]]:
    """Returns an answer to check, and its last logits."""
    model, gpu = Model(device, load(str(file.path)), PROMPT + ANSWER), device.kind == "gpu"
    # As in llama-bench, an answer starts from an empty context. Here each token is also chosen,
    # and read by the host.
    parts = {
        "answer": lambda: list(model.generate(file.prompt[:1], ANSWER)),
        "prompt": lambda: list(model.generate(file.prompt, 1)),
    }
    ours = race(parts, rounds=3)
    theirs = file.peer(gpu) if shutil.which("llama-bench") else {}
    targets = {"answer": {"cuda": 1.5, "vulkan": 1.1, "cpu": 0.8}[device.backend]}
    if gpu:
        targets["prompt"] = 1.5 if device.backend == "cuda" else int(file.kind == "F16")
    for part, count in (("answer", ANSWER), ("prompt", PROMPT)):
        seconds = {"kernlet": ours[part]} | ({PEER: theirs[part]} if theirs else {})
        work, target = f"{file.name}, {part} of {count}", {PEER: targets.get(part, 0)}
        report.add(work, device, seconds, target, unit="tokens/s", amount=count)
    return tuple(model.generate(file.prompt, CHECKED)), model.logits.numpy()


def run(report: Report, device: kl.Device) -> None:
    if device.kind != "software":
        chosen = files(device.kind == "gpu")
        answers, logits = zip(*[measure(report, device, file) for file in chosen], strict=True)
        with ThreadPoolExecutor() as pool:
            list(pool.map(File.check, chosen, answers, logits))

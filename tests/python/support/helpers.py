"""What several test files need."""

import importlib.util
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]

SAXPY = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> a: f32;
@compute @workgroup_size(64)
fn saxpy(@builtin(global_invocation_id) id: vec3u) { y[id.x] += a * x[id.x]; }
"""
# A script for `run_script` that compiles and launches it.
DOUBLE = """
y = kl.array([1.0, 2.0])
kl.kernel(SAXPY)(kl.array([1.0, 2.0]), y, 1, threads=2)
assert y.numpy().tolist() == [2, 4]
"""
# Long enough that work which is not ordered after it overtakes it.
SLOW_INCREMENT = """
@group(0) @binding(0) var<storage, read_write> y: array<i32>;
@group(0) @binding(1) var<uniform> rounds: u32;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    var state = id.x | 1;
    for (var i = 0u; i < rounds; i++) { state *= 2 * state + 3; }
    y[id.x] += i32(state & 1);
}
"""
SLOW = 2_000_000


class Tensor:
    """Another library's tensor, which offers nothing but DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def needs_simd_groups(device):
    if device.limits["max_subgroup_size"] < 32:
        pytest.skip(f"{device.id} has no subgroups as wide as MSL's SIMD groups")


def needs(device, *features):
    missing = set(features) - device.features
    if missing:
        pytest.skip(f"{device.id} lacks {', '.join(sorted(missing))}")


def shell_program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def pinned_zig():
    return Path(shutil.which("zig", path=Path(importlib.util.find_spec("ziglang").origin).parent))


def run_python(device, *arguments, timeout=120, **environment):
    """Runs Python with `device` as its default device."""
    return subprocess.run(
        [sys.executable, "-Xutf8", *map(str, arguments)],
        env={**os.environ, "KERNLET_DEVICE": device.id if device else "", **environment},
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
        check=False,
    )


def run_script(device, script, **options):
    """Runs `script` with np, kl and SAXPY defined, and returns its output if it ended cleanly."""
    prelude = f"import numpy as np\nimport kernlet as kl\nSAXPY = {SAXPY!r}\n"
    result = run_python(device, "-c", prelude + textwrap.dedent(script), **options)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return result.stdout

"""gdb runs a program with cpu kernels, and under debug it stops on the lines of a shader file."""

import os
import re
import shutil
import subprocess
import sys

import pytest

SHADERS = {
    "wgsl": """@group(0) @binding(0) var<storage, read_write> y: array<f32>;
fn put(i: u32) {
    y[i] = 7;
}
@compute @workgroup_size(4) fn reduce(@builtin(global_invocation_id) id: vec3u) {
    workgroupBarrier();
    put(id.x);
}""",
    "metal": """using namespace metal;
void put(device float* y, uint i) {
    y[i] = 7;
}
kernel void reduce(device float* y, uint i [[thread_position_in_grid]]) {
    threadgroup_barrier(mem_flags::mem_none);
    put(y, i);
}""",
}
SCRIPT = """
import pathlib, sys, kernlet as kl
device = kl.Device("cpu")
y = device.zeros(4)
for debug in False, True:
    device.kernel(pathlib.Path(sys.argv[1]), debug=debug)(y, threads=4)
    print("sum", y.numpy().sum(), flush=True)
"""


pytestmark = pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")


def under_gdb(shader, *commands):
    commands = ["set breakpoint pending on", *commands, "delete", "continue"]
    options = [word for command in commands for word in ("-ex", command)]
    return subprocess.run(
        ["gdb", "-nx", "-batch", *options, "--args", sys.executable, "-c", SCRIPT, shader],
        env={**os.environ, "KERNLET_DEBUG": "0"},
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    ).stdout


@pytest.mark.parametrize("suffix", SHADERS)
def test_a_breakpoint_stops_in_the_shader(tmp_path, suffix):
    shader = tmp_path / f"shader.{suffix}"
    shader.write_text(SHADERS[suffix])
    output = under_gdb(shader, f"break {shader.name}:3", "run", "backtrace 8")
    assert re.search(rf"(?m)^#\d.*\bput\b.* at .*{shader.name}:3$", output), output
    assert re.search(rf"(?m)^#\d.*\breduce\b.* at .*{shader.name}:7$", output), output
    assert output.count("sum 28.0") == 2


def test_each_line_that_does_something_takes_a_breakpoint(tmp_path):
    shader = tmp_path / "shader.wgsl"
    shader.write_text("""@group(0) @binding(0) var<storage, read_write> y: array<f32>;
        fn put(i: u32, value: f32) {
            y[i] = value;
        }
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
            var sum = y[i];
            if i == 3 {
                y[i] = sqrt(sum); }
            sum = subgroupAdd(sum);
            put(i, sum);
        }""")
    lines = ["6", "7", "8", "9", "10", "3"]
    breaks = [f"tbreak {shader.name}:{line}" for line in lines]
    output = under_gdb(shader, *breaks, "run", *["continue"] * 5)
    assert re.findall(r"(?m)hit Temporary breakpoint .*shader.wgsl:(\d+)$", output) == lines, output

"""Short kernels for the checks, whose body is written once for each language.

Each has `x` and `y` of uints, a `tile` of 64 in group memory, and the thread's ids `i` and `l`.
"""

import subprocess

import numpy as np
import pytest

import kernlet as kl

HEADS = {
    "wgsl": """enable subgroups;
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        var<workgroup> tile: array<u32, 64>; var<workgroup> count: atomic<u32>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) l: u32) {
        let i = id.x;""",
    "glsl": """#version 450
        #extension GL_KHR_shader_subgroup_shuffle_relative : enable
        layout(local_size_x = 64) in;
        layout(binding = 0) buffer X { uint x[]; }; layout(binding = 1) buffer Y { uint y[]; };
        shared uint tile[64], count;
        void main() { uint i = gl_GlobalInvocationID.x, l = gl_LocalInvocationIndex;""",
    "slang": """RWStructuredBuffer<uint> x; RWStructuredBuffer<uint> y;
        groupshared uint tile[64]; groupshared uint count;
        [shader("compute")] [numthreads(64, 1, 1)]
        void run(uint3 id: SV_DispatchThreadID, uint l: SV_GroupIndex) { uint i = id.x;""",
    "msl": """using namespace metal;
        struct Padded { uchar small; uint large; };
        kernel void run(device uint* x, device uint* y, uint i [[thread_position_in_grid]],
                        uint l [[thread_index_in_threadgroup]]) {
        threadgroup uint tile[64]; threadgroup atomic_uint count;""",
}
HEADS |= {"spirv": HEADS["glsl"], "hlsl": HEADS["slang"]}
LIKE_C = ["glsl", "spirv", "slang", "hlsl", "msl"]


def spirv_with_lines(glsl):
    command = "glslangValidator -V -g --stdin -S comp --target-env vulkan1.1 --quiet -o /dev/stdout"
    return subprocess.run(
        command.split(), input=glsl.encode(), capture_output=True, check=True
    ).stdout


def checked_kernel(device, language, body, debug=True, head=None):
    source = f"{head or HEADS[language]}\n{body}\n}}"
    text = spirv_with_lines(source) if language == "spirv" else source
    return device.kernel(text, language=language, debug=debug), source


def launch(kernel, x=None, y=None, groups=1):
    device, size = kernel.device, {} if kernel.group_size else {"group_size": 64}
    x = device.array(np.arange(64 * groups, dtype=np.uint32)) if x is None else x
    y = device.zeros(64 * groups, np.uint32) if y is None else y
    kernel(x, y, groups=groups, **size).wait()
    return y.numpy()


def run(device, language, body, **buffers):
    return launch(checked_kernel(device, language, body)[0], **buffers)


def line_with(mark, source):
    return next(n for n, text in enumerate(source.splitlines(), 1) if mark in text)


def fault(device, language, body, kind, **buffers):
    """The message of the fault, which must lie on the line marked "// here". The number of one
    marked "// there" is replaced by that word."""
    kernel, source = checked_kernel(device, language, body)
    with pytest.raises(kl.KernelError) as raised:
        launch(kernel, **buffers)
    error = raised.value
    assert (error.kind, error.line) == (kind, line_with("// here", source)), error
    there = line_with("// there", source) if "// there" in source else 0
    return str(error).replace(f"on line {there}", "there")

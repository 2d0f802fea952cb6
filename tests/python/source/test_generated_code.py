"""`kernlet compile` and KERNLET_DUMP."""

import subprocess

import numpy as np
import pytest

import kernlet as kl
from helpers import DOUBLE, SAXPY, pinned_zig, run_python, run_script
from stand_in import assemble

WGSL = """
struct Params { scale: f32, shift: vec2f }
@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@group(1) @binding(3) var<uniform> params: Params;
override extra: f32;
var<workgroup> zeros: array<f32, 4>;
@compute @workgroup_size(1) fn other() {}
@compute @workgroup_size(WIDTH) fn scaled(@builtin(global_invocation_id) id: vec3u) {
    values[id.x] = values[id.x + 1] * 0 + f32(id.x) * params.scale + params.shift.y + extra
        + zeros[id.x];
}
"""
GLSL = """#version 450
layout(local_size_x = WIDTH) in;
layout(binding = 0) buffer Values { float values[]; };
layout(binding = 1) uniform Params { float scale; vec2 shift; } params;
layout(constant_id = 0) const float extra = 0;
void main() {
    uint i = gl_GlobalInvocationID.x;
    values[i] = float(i) * params.scale + params.shift.y + extra;
}
"""
OPTIONS = ("-D", "WIDTH=4", "-C", "extra=100")


def compile_to(out, source, *options, name="kernel.wgsl"):
    file = out.with_name(name)
    file.write_text(source)
    return run_python(None, "-m", "kernlet", "compile", file, "-o", out, *options, PATH="")


@pytest.mark.parametrize(
    ("name", "source", "entry"), [("k.wgsl", WGSL, "scaled"), ("k.comp", GLSL, "main")], ids="wg"
)
def test_spirv_keeps_its_names_and_runs(device, tmp_path, name, source, entry):
    out = tmp_path / "out.spv"
    assert compile_to(out, source, *OPTIONS, "--entry", entry, name=name).stderr == ""
    subprocess.run(["spirv-val", "--target-env", "vulkan1.2", out], check=True)
    kernel, values = device.kernel(out), np.zeros(6, np.float32)
    kernel(values=values, params={"scale": 2, "shift": (0, 10)}, threads=6)
    assert values.tolist() == [110, 112, 114, 116, 118, 120]
    assert kernel.group_size == (4, 1, 1)


MSL = """using namespace metal;
struct Params { float scale; half2 shift; };
constant float extra [[function_constant(0)]];
kernel void scaled(device float* values, constant Params& params, const device uchar4* bytes,
                   uint i [[thread_position_in_grid]]) {
    values[i] = TOTAL(exp2(float(bytes[i].y))) * params.scale + params.shift.y + extra;
}"""


@pytest.mark.parametrize("total", ["float", "simd_sum"])
def test_msl_becomes_spirv_that_runs(device, tmp_path, total):
    out = tmp_path / "out.spv"
    options = ("-D", f"TOTAL={total}", "-C", "extra=100", "--group-size", "32")
    assert compile_to(out, MSL, *options, name="k.metal").stderr == ""
    subprocess.run(["spirv-val", "--target-env", "vulkan1.2", out], check=True)
    kernel, values = device.kernel(out), np.zeros(32, np.float32)
    given = {"params": {"scale": 2, "shift": (0, 10)}, "bytes": np.full((32, 4), 3, np.uint8)}
    if total == "simd_sum" and device.limits["subgroup_size"] < 32:
        with pytest.raises(kl.KernelError, match="32 or 64 threads"):
            kernel(values=values, **given, threads=32)
        return
    kernel(values=values, **given, threads=32)
    assert values.tolist() == [110 + 16 * (32 if total == "simd_sum" else 1)] * 32
    assert kernel.group_size == (32, 1, 1)


def test_msl_becomes_ptx_for_its_group_size(tmp_path):
    out = tmp_path / "out.ptx"
    options = ("-D", "TOTAL=simd_sum", "-C", "extra=1", "--group-size", "8,4")
    assert compile_to(out, MSL, *options, name="k.metal").stderr == ""
    assert "ntid 8, 4, 1" in out.read_text() and assemble(out.read_text(), "sm_75") == ""


@pytest.mark.parametrize(
    ("name", "source", "size", "message"),
    [
        ("k.wgsl", SAXPY, "8", "only MSL"),
        ("k.metal", "kernel void f(device int* x) {}", "0", "sizes from 1 to 1024"),
        ("k.metal", "kernel void f(device int* x) {}", "64,64", "1024"),
        ("k.metal", "kernel void f(threadgroup int* t) {}", "8", "what a launch passes for 't'"),
    ],
)
def test_a_group_size_or_a_kernel_that_no_file_can_have(tmp_path, name, source, size, message):
    result = compile_to(tmp_path / "out.spv", source, "--group-size", size, name=name)
    assert result.returncode != 0 and message in result.stderr


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_90"])
def test_ptx_assembles_for_its_gpu(tmp_path, arch):
    out = tmp_path / "out.ptx"
    assert compile_to(out, SAXPY, "--arch", arch).stderr == ""
    assert f".target {arch}\n" in out.read_text()
    assert assemble(out.read_text(), arch) == ""


def test_a_kernel_that_loads_much_at_once_asks_for_registers(tmp_path):
    out = tmp_path / "out.ptx"
    source = """
    @group(0) @binding(0) var<storage, read_write> x: array<vec4f>;
    @compute @workgroup_size(1024) fn main(@builtin(global_invocation_id) id: vec3u) {
        var sum = vec4f();
        for (var i = 0u; i < 8; i++) { sum += x[id.x + 1024 * i]; }
        x[id.x] = sum;
    }"""
    assert compile_to(out, source, "--arch", "sm_90").stderr == ""
    assert ".maxnreg 64\n" in out.read_text()
    assert assemble(out.read_text(), "sm_90") == ""


def test_llvm_ir_compiles(tmp_path):
    out = tmp_path / "out.ll"
    assert compile_to(out, WGSL, *OPTIONS, "--entry", "scaled").stderr == ""
    assert "fmul" in out.read_text()
    subprocess.run([pinned_zig(), "clang", "-w", "-c", out, "-o", tmp_path / "out.o"], check=True)


@pytest.mark.parametrize(
    ("name", "source", "options", "cause"),
    [
        ("out.cubin", SAXPY, (), "ptx"),
        ("out.ptx", SAXPY, ("--arch", "sm_61"), "sm_70"),
        ("out.ptx", SAXPY, ("--arch", "hopper"), "hopper"),
        ("out.spv", SAXPY, ("--arch", "sm_90"), "is for ptx"),
        ("out.spv", WGSL, OPTIONS, "scaled"),
        ("out.ll", SAXPY.replace("a * x", "b * x"), (), "kernel.wgsl:6"),
    ],
    ids=["suffix", "old", "name", "not ptx", "entry", "source"],
)
def test_a_refusal_names_its_cause_and_keeps_the_old_file(tmp_path, name, source, options, cause):
    out = tmp_path / name
    out.write_text("kept")
    result = compile_to(out, source, *options)
    assert result.returncode == 1 and cause in result.stderr and "Traceback" not in result.stderr
    assert out.read_text() == "kept"


def test_a_dump_holds_each_stage_even_of_a_cached_kernel(device, tmp_path):
    for _ in range(2):
        run_script(device, DOUBLE, KERNLET_DUMP=str(tmp_path / "new folder"))
    files = sorted((tmp_path / "new folder/saxpy-2").iterdir())
    assert files[0].name == "01-read.spvasm" and "OpEntryPoint" in files[0].read_text()
    last = {"vulkan": ".spvasm", "cuda": ".ptx", "cpu": ".ll"}[device.backend]
    assert files[-1].suffix == last
    if device.backend != "vulkan":
        assert files[2].read_text().startswith("kernel group=64x1x1\n")


def test_a_dump_that_cannot_be_written_is_an_error(device, tmp_path):
    (tmp_path / "file").touch()
    script = f"import kernlet as kl; kl.kernel({SAXPY!r})"
    result = run_python(device, "-c", script, KERNLET_DUMP=str(tmp_path / "file"))
    assert "ArgumentError: KERNLET_DUMP" in result.stderr

import asyncio
import struct
import subprocess
from shutil import which

import numpy as np
import pytest

from helpers import needs
from kernlet.compat import gpu_cpp as gpu

AFFINE = """
struct Parameters { scale: f32, shift: i32, unused: u32 }
@group(0) @binding(0) var<storage, read> x: array<{{precision}}>;
@group(0) @binding(1) var<storage, read_write> y: array<{{precision}}>;
@group(0) @binding(2) var<uniform> p: Parameters;
@compute @workgroup_size({{workgroupSize}})
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x >= arrayLength(&y) { return; }
    y[id.x] += x[id.x] * {{precision}}(p.scale) + {{precision}}(p.shift);
}
"""
PARAMETERS = struct.pack("fi", 2, -3)


@pytest.fixture
def context(device, monkeypatch):
    monkeypatch.setenv("KERNLET_DEVICE", device.id)
    return gpu.Context(shader_f16="f16" in device.features, spirv=True)


@pytest.mark.parametrize(
    ("precision", "dtype"), [(gpu.f32, "f4"), (gpu.f16, "f2"), (gpu.i32, "i4")]
)
def test_a_kernel_runs_at_each_precision_and_again(context, precision, dtype):
    needs(context.device, *["f16"] * (precision == gpu.f16))
    values = np.arange(15, dtype=dtype).reshape(3, 5)
    x, y = gpu.tensor(context, values), gpu.create_tensor(context, [3, 5], precision)
    assert (x.shape, x.dtype, y.shape, y.dtype) == ([3, 5], precision, [3, 5], precision)
    kernel = gpu.create_kernel(
        context=context,
        shader=gpu.WGSL(code=AFFINE, workgroup_size=[8, 1, 1], precision=precision),
        bindings=[gpu.read(tensor=x), gpu.read_write(tensor=y)],
        workgroups=[2, 1, 1],
        parameters=PARAMETERS,
    )
    assert gpu.wait(future=gpu.dispatch_kernel(context=context, kernel=kernel)) is None
    first = gpu.to_numpy(context, y)

    async def again():
        gpu.to_gpu(context, x, values * 10)
        await gpu.dispatch_kernel(context, kernel)
        return await gpu.to_numpy(context, y)

    np.testing.assert_array_equal(asyncio.run(again()), values * 22 - 6, strict=True)
    assert first._poll()
    np.testing.assert_array_equal(gpu.wait(first), values * 2 - 3, strict=True)


def test_wgsl_has_gpu_cpps_defaults_and_fills_its_placeholders():
    shader = gpu.WGSL("{{workgroupSize}} {{precision}} {{precision}}")
    assert (shader.code, shader.workgroup_size) == ("256, 1, 1 f32 f32", [256, 1, 1])
    assert (shader.label, shader.entry_point) == ("kernel", "main")
    assert gpu.WGSL("{{workgroupSize}}", [4, 2], gpu.NumType.f16).code == "enable f16;\n4, 2"


@pytest.mark.parametrize(
    ("parameters", "expected"), [(PARAMETERS[:4], 2), (PARAMETERS + b"\xff" * 40, -1)]
)
def test_parameters_are_padded_or_trimmed(context, parameters, expected):
    x, y = gpu.tensor(context, np.ones(1, "f4")), gpu.create_tensor(context, [1], gpu.f32)
    bindings = [gpu.read(x), gpu.read_write(y)]
    kernel = gpu.create_kernel(
        context, gpu.WGSL(AFFINE, [8, 1, 1]), bindings, parameters=parameters
    )
    gpu.dispatch_kernel(context, kernel)
    assert gpu.wait(gpu.to_numpy(context, y)) == expected


def test_tensors_stand_for_types_that_they_cannot_name(context):
    shader = gpu.WGSL("""
        @group(0) @binding(0) var<storage, read> points: array<vec3f>;
        @group(0) @binding(1) var<storage, read_write> threads: array<u32>;
        @compute @workgroup_size(1) fn count() { threads[0] += u32(points[1].z); }
    """)
    shader.entry_point = "count"
    points, total = (
        gpu.tensor(context, np.arange(8, dtype="f4")),
        gpu.tensor(context, np.ones(1, "i4")),
    )
    kernel = gpu.create_kernel(context, shader, [gpu.read(points), gpu.read_write(total)])
    gpu.dispatch_kernel(context, kernel)
    assert gpu.wait(gpu.to_numpy(context, total)) == 7


@pytest.mark.skipif(not which("glslangValidator"), reason="needs glslang")
def test_spirv_words_run(context, tmp_path):
    (tmp_path / "a.comp").write_text("""#version 450
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer Values { int values[]; };
        layout(binding = 1) uniform Step { int amount; };
        void main() { values[gl_GlobalInvocationID.x] += amount; }
    """)
    subprocess.run(["glslangValidator", "-V", "a.comp"], cwd=tmp_path, check=True)
    shader = gpu.SPIRV(words=np.fromfile(tmp_path / "comp.spv", np.uint32).tolist())
    x = gpu.tensor(context, np.arange(4, dtype=np.int32))
    kernel = gpu.create_kernel(context, shader, [gpu.read_write(x)], parameters=b"\5")
    gpu.dispatch_kernel(context, kernel)
    assert gpu.wait(gpu.to_numpy(context, x)).tolist() == [5, 6, 7, 8]


def test_bad_arrays_and_shapes_are_value_errors(context):
    x = gpu.create_tensor(context, [4], gpu.f32)
    for call, arguments, message in [
        (gpu.create_tensor, ([1] * 9, gpu.f32), "rank exceeds 8"),
        (gpu.create_tensor, ([2, -1], gpu.f32), "cannot be negative"),
        (gpu.create_tensor, ([2], np.float32), "unknown numeric type"),
        (gpu.tensor, (np.zeros((1,) * 9, "f4"),), "rank exceeds 8"),
        (gpu.tensor, (np.zeros(4),), "float16, float32, or int32"),
        (gpu.tensor, (np.zeros(4, ">f4"),), "float16, float32, or int32"),
        (gpu.tensor, (np.zeros(4, "f4")[::2],), "C-contiguous"),
        (gpu.to_gpu, (x, np.zeros(8, "f4")[::2]), "C-contiguous"),
        (gpu.to_gpu, (x, np.zeros(4, "i4")), "dtypes differ"),
        (gpu.to_gpu, (x, np.zeros(5, "f4")), "sizes must match"),
    ]:
        with pytest.raises(ValueError, match=message):
            call(context, *arguments)


def test_bindings_that_do_not_fit_are_reported_when_the_kernel_is_made(context):
    x, y, z = (gpu.create_tensor(context, [4], dtype) for dtype in (gpu.f32, gpu.f32, gpu.i32))
    shader = gpu.WGSL(AFFINE, [8, 1, 1])
    shader.label = "affine"
    for bindings, parameters, message in [
        ([gpu.read(x), gpu.read(y)], PARAMETERS, r"affine.*'y'.*read_write\(\)"),
        ([gpu.read(z), gpu.read_write(y)], PARAMETERS, "'x'.*int32"),
        ([gpu.read(x), gpu.read_write(y)], b"", "'p'.*nothing is bound"),
        ([gpu.read(x), gpu.read_write(y), gpu.read(z)], PARAMETERS, r"no @binding\(3\)"),
        ([gpu.read(x), gpu.read_write(x)], PARAMETERS, "overlap"),
        ([x, y], PARAMETERS, r"read\(tensor\)"),
    ]:
        with pytest.raises(ValueError, match=f"(?s){message}"):
            gpu.create_kernel(context, shader, bindings, parameters=parameters)

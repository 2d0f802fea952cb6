"""Slang and HLSL, through Slang's own compiler."""

import os
import pickle
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import kernlet as kl
from helpers import run_python

MAIN = '[shader("compute")] [numthreads(4, 1, 1)]\nvoid main(uint i : SV_DispatchThreadID'
FILL = f"RWStructuredBuffer<float> y;\n{MAIN}) {{ y[i] = VALUE; }}\n"


def first_of(kernel):
    y = np.zeros(4, np.float32)
    kernel(y, threads=4)
    return y[0]


def test_uniforms_go_by_their_own_names(device):
    kernel = device.kernel(f"""
    uniform float scale;
    Texture2D idle;
    {MAIN}, uniform float3 shift, uniform RWStructuredBuffer<float> y, uniform int n) {{
        if (i < n) y[i] = y[i] * scale + shift.z;
    }}""")
    assert list(kernel.bindings) == ["idle", "y", "scale", "shift", "n"]
    assert [kernel.bindings[name].type for name in ("y", "shift")] == ["float[]", "float3"]
    y = device.array(np.ones(4, np.float32))
    kernel(y=y, scale=3, shift=(0, 0, 0.5), n=3, threads=4)
    kernel(None, y, 2, np.array([9, 9, 1]), 1, threads=4)
    assert y.numpy().tolist() == [8, 3.5, 3.5, 1]
    with pytest.raises(kl.ArgumentError, match="'n' is int, but the argument is missing"):
        kernel(y=y, scale=3, shift=(0, 0, 0), threads=4)
    with pytest.raises(kl.ArgumentError, match="more positional arguments than its 5"):
        kernel(None, y, 2, (0, 0, 0), 1, 1, threads=4)


@pytest.mark.parametrize("language", ["slang", "hlsl"])
def test_wrappers_do_not_show(device, language):
    source = f"""
    struct Light {{ float w[4]; float3x2 m; }};
    struct P {{ Light lights[2]; row_major float2x3 r; column_major float2x3 c[2]; bool on; }};
    ConstantBuffer<P> p;
    RWStructuredBuffer<float4> y;
    {MAIN}) {{
        y[i] = float4(p.lights[1].w[i], p.lights[1].m[i % 3][1],
                      p.r[1][i % 3], p.on * p.c[1][0][i % 3]);
    }}"""
    kernel = device.kernel(source, language=language)
    assert kernel.bindings["p"].type == "P"
    m = np.arange(6).reshape(3, 2)
    light = {"w": [4, 3, 2, 1], "m": m}
    y = np.zeros((4, 4), np.float32)
    kernel({"lights": [light] * 2, "r": m.T + 10, "c": [m.T, m.T + 20], "on": True}, y, threads=4)
    assert y.T.tolist() == [[4, 3, 2, 1], [1, 3, 5, 1], [11, 13, 15, 11], [20, 22, 24, 20]]


def test_a_parameter_block(device):
    kernel = device.kernel(f"""
    struct Layer {{ float bias; StructuredBuffer<float> weights; }};
    ParameterBlock<Layer> layer;
    RWStructuredBuffer<float> y;
    {MAIN}) {{ y[i] = layer.weights[i] + layer.bias; }}""")
    y = np.zeros(4, np.float32)
    kernel(y=y, layer={"bias": 2}, layer_weights=np.arange(4, dtype=np.float32), threads=4)
    assert y.tolist() == [2, 3, 4, 5]


def test_hlsl_as_direct3d_has_it(device, tmp_path):
    path = tmp_path / "Move.HLSL"
    path.write_text("""
    cbuffer Frame : register(b0) { float4x4 transform; float lift; };
    StructuredBuffer<float3> points : register(t0);
    RWStructuredBuffer<float3> moved : register(u0);
    RWByteAddressBuffer count : register(u1);
    groupshared float3 kept[4];
    [numthreads(4, 1, 1)] void CSMain(uint3 id : SV_DispatchThreadID, uint lane : SV_GroupIndex) {
        kept[lane] = mul(transform, float4(points[id.x], 1)).xyz;
        GroupMemoryBarrierWithGroupSync();
        moved[id.x] = kept[3 - lane] + lift;
        count.InterlockedAdd(0, 1);
    }""")
    transform = np.arange(16, dtype=np.float32).reshape(4, 4)
    points = np.arange(12, dtype=np.float32).reshape(4, 3)
    moved, count = np.zeros_like(points), np.zeros(4, np.uint8)
    device.kernel(path)({"transform": transform, "lift": 1}, points, moved, count, threads=4)
    np.testing.assert_array_equal(moved[::-1], points @ transform[:3, :3].T + transform[:3, 3] + 1)
    assert count[0] == 4


def test_generics_interfaces_and_derivatives(device):
    kernel = device.kernel(f"""
    interface IShape {{ float area(); }}
    struct Square : IShape {{ float side; float area() {{ return side * side; }} }}
    float twice<T : IShape>(T shape) {{ return 2 * shape.area(); }}
    [Differentiable] float cube(float x) {{ return x * x * x; }}
    RWStructuredBuffer<float> y;
    {MAIN}) {{
        var x = diffPair(float(i), 0);
        bwd_diff(cube)(x, 1);
        Square square = {{float(i)}};
        y[i] = twice(square) + x.d;
    }}""")
    y = np.zeros(4, np.float32)
    kernel(y, threads=4)
    assert y.tolist() == [5 * k * k for k in range(4)]


def test_entries_and_constants(device):
    source = """
    [vk::constant_id(3)] const int step = 1;
    RWStructuredBuffer<float> y;
    [shader("compute")] [numthreads(4, 1, 1)] void up() { y[0] = step; }
    [numthreads(2, 2, 1)] void down() { y[0] = -step; }
    [shader("fragment")] float4 paint() : SV_Target { return 1; }"""
    assert kl.entries(source) == ["up", "down"]
    assert first_of(device.kernel(source, "up", constants={"step": 5})) == 5
    assert device.kernel(source, "down").group_size == (2, 2, 1)
    with pytest.raises(kl.CompileError, match="2 entry points.*up, down"):
        device.kernel(source)
    with pytest.raises(kl.CompileError, match="no compute entry point 'left'. It has: up, down"):
        device.kernel(source, "left")


@pytest.fixture
def project(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/shapes.slang").write_text("public float base() {\n    return 10;\n}\n")
    (tmp_path / "near.h").write_bytes(b"\xef\xbb\xbf#define NEAR 100\r\n")
    text = f'import shapes;\n#include "near.h"\n{FILL}'.replace("VALUE", "base() + NEAR + MORE")
    (tmp_path / "my kernel.slang").write_text(text)
    return tmp_path / "my kernel.slang", {
        "include_dirs": [tmp_path / "lib"],
        "defines": {"MORE": 1},
    }


def test_imports_includes_and_defines_follow_their_files(device, project):
    path, options = project
    assert first_of(device.kernel(path, **options)) == 111
    assert first_of(device.kernel(path, **{**options, "defines": {"MORE": "1 + 1"}})) == 112
    for value in (20, 30, 10):
        (path.parent / "lib/shapes.slang").write_text(f"public float base() {{ return {value}; }}")
        assert first_of(device.kernel(path, **options)) == 101 + value
    (path.parent / "shapes.slang").write_text("public float base() { return 70; }")
    assert first_of(device.kernel(path, **options)) == 171


def test_a_pickle_holds_what_was_imported(project):
    path, options = project
    stored = pickle.dumps(kl.kernel(path, **options))
    for file in [*path.parent.glob("**/*.slang"), path.parent / "near.h"]:
        file.unlink()
    assert first_of(pickle.loads(stored)) == 111


def test_errors_are_on_the_users_lines(device, project):
    path, options = project
    with pytest.raises(kl.CompileError, match=r"(?s)my kernel.slang:5.*'MORE'.*base\(\)") as caught:
        device.kernel(path, **{**options, "defines": {}})
    assert caught.value.line == 5
    with pytest.raises(kl.CompileError, match="my kernel.slang:1.*shapes"):
        device.kernel(path)
    (path.parent / "lib/shapes.slang").write_text(
        "public float base() {\n    return float2(1, 2);\n}"
    )
    with pytest.raises(kl.CompileError, match=r"(?s)shapes.slang:2.*return float2"):
        device.kernel(path, **options)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
@pytest.mark.parametrize("newline", ["\r\n", "\n", "\r"])
def test_files_as_editors_save_them(tmp_path, encoding, newline):
    header, path = tmp_path / "two.hlsli", tmp_path / "main.hlsl"
    header.write_text("// caf\xe9\n#define TWO 2", encoding, newline=newline)
    source = f"""// \xe9\n#include "two.hlsli"
        RWStructuredBuffer<float> y; {MAIN}) {{ // \xe9
        y[i] = TWO;
        }}"""
    path.write_text(source, encoding, newline=newline)
    y = np.zeros(4, np.float32)
    kl.Device("cpu").kernel(path)(y, threads=4)
    assert y.tolist() == [2] * 4
    header.write_text("#define TWO 2", "utf-16")
    with pytest.raises(kl.CompileError, match=r"two\.hlsli: .*UTF-16"):
        kl.Device("cpu").kernel(path)


def test_a_fault_names_its_line_in_an_imported_file(device, project):
    path, options = project
    text = "RWStructuredBuffer<float> z;\n\npublic float base() {\n    return z[9];\n}\n"
    (path.parent / "lib/shapes.slang").write_text(text)
    kernel = device.kernel(path, debug={"bounds"}, **options)
    with pytest.raises(kl.KernelError, match=r"line 4 of .*shapes.slang.* index 9 is outside 'z'"):
        kernel(y=device.zeros(4), z=device.zeros(4), threads=4).wait()


def test_printing(device, capsys):
    device.kernel(f'{MAIN}) {{ if (i == 2) printf("thread %u", i); }}')(threads=4).wait()
    assert capsys.readouterr().out == "thread 2\n"


def test_slang_is_told_from_metal_by_its_text(device):
    head = "namespace n { static const float one = 1; }\n[[vk::binding(5)]] "
    assert first_of(device.kernel(head + FILL.replace("VALUE", "n::one"))) == 1


def test_compile_gives_spirv_for_every_device(device, tmp_path):
    (tmp_path / "a.slang").write_text(FILL)
    command = [sys.executable, "-m", "kernlet", "compile", "a.slang", "-DVALUE=6", "-o", "a.spv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert first_of(device.kernel(tmp_path / "a.spv")) == 6


def test_a_crash_of_slang_is_an_error(tmp_path, monkeypatch):
    source = tmp_path / "crash.c"
    source.write_text("#include <stdlib.h>\n__attribute__((constructor)) void f() { abort(); }")
    subprocess.run(["cc", "-shared", source, "-o", tmp_path / "crash.so"], check=True)
    monkeypatch.setenv("KERNLET_SLANG", str(tmp_path / "crash.so"))
    with pytest.raises(kl.CompileError, match="Slang's compiler crashed"):
        kl.kernel(FILL)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the name is taken for a path")
def test_a_library_may_be_named_without_its_folder(device, tmp_path, monkeypatch):
    library = next(Path(*find_spec("slangpy").submodule_search_locations).glob("*slang-compiler.*"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent), prepend=os.pathsep)
    monkeypatch.setenv("KERNLET_SLANG", library.name)
    monkeypatch.setenv("KERNLET_CACHE_DIR", str(tmp_path / "cache"))
    assert first_of(device.kernel(FILL, defines={"VALUE": 8})) == 8


def test_a_library_that_does_not_load_is_named(tmp_path):
    (tmp_path / "a.slang").write_text(FILL)
    missing = tmp_path / "nowhere/libslang.so"
    check = ["-m", "kernlet", "check", tmp_path / "a.slang"]
    done = run_python(None, *check, KERNLET_SLANG=str(missing))
    assert done.returncode != 0
    assert f"Slang's compiler does not work: {missing.as_posix()}" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("a.cl", "__kernel void f(__global float* x) {}", "OpenCL C. Port the kernel to MSL"),
        ("a.cu", "__global__ void f(float* x) {}", "CUDA C++. Port the kernel to MSL"),
        ("a.wesl", "import package::util; @compute fn f() {}", "WESL. Link it"),
    ],
)
def test_other_languages_are_told_what_to_do(tmp_path, name, text, advice):
    (tmp_path / name).write_text(text)
    for source in [tmp_path / name] + [text] * (name != "a.wesl"):
        with pytest.raises(kl.CompileError) as caught:
            kl.kernel(source)
        assert f"kernlet does not read {advice}" in str(caught.value)


def test_a_failed_compile_is_not_cached(device, tmp_path, monkeypatch):
    monkeypatch.setenv("KERNLET_CACHE_DIR", str(tmp_path / "cache"))
    with pytest.raises(kl.CompileError, match="nowhere"):
        device.kernel(FILL, defines={"VALUE": "nowhere"})
    assert not list(tmp_path.glob("cache/*"))
    assert first_of(device.kernel(FILL, defines={"VALUE": 7})) == 7
    assert list(tmp_path.glob("cache/*"))

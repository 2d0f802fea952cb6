"""What differs between Linux, Windows and macOS: paths, the cache's place, and C's types."""

import json
import os
import pickle
import sys

import numpy as np
import pytest

import kernlet as kl
from helpers import DOUBLE, SAXPY, needs, run_python, run_script

# No one code page holds all of these.
ODD = "a b é Ж 日本 🙂"
SHADERS = {
    "wgsl": """@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(1) fn main() { out[0] = VALUE; }""",
    "comp": """layout(local_size_x = 1) in; layout(binding = 0) buffer B { uint o[]; };
        void main() { o[0] = VALUE; }""",
    "metal": "kernel void put(device uint* out) { *out = VALUE; }",
    "slang": """RWStructuredBuffer<uint> o;
        [shader("compute")] [numthreads(1, 1, 1)] void main() { o[0] = VALUE; }""",
}


@pytest.fixture
def odd(tmp_path):
    (tmp_path / ODD / ODD).mkdir(parents=True)
    return tmp_path / ODD


def value_of(kernel):
    out = kernel.device.zeros(1, np.uint32)
    kernel(out, threads=1)
    return out.numpy()[0]


@pytest.mark.parametrize("suffix", SHADERS)
def test_files_and_folders_may_be_in_any_script(device, odd, suffix, monkeypatch):
    monkeypatch.chdir(odd)
    for name in ["KERNLET_CACHE_DIR", "KERNLET_DUMP", "TMPDIR"]:
        (odd / name).mkdir(mode=0o700)
        monkeypatch.setenv(name, str(odd / name))
    near, far, shader = odd / f"{ODD}.h", odd / ODD / "дальше.h", odd / f"{ODD}.{suffix}"
    far.write_text("#define VALUE 7u\n")
    near.write_text(f'#include "{far.name}"\n', "utf-8")
    head = "#version 450\n" * (suffix == "comp")
    shader.write_text(f'{head}#include "{near.name}"\n{SHADERS[suffix]}', "utf-8")
    kernel = device.kernel(shader, include_dirs=[far.parent])
    assert value_of(kernel) == 7
    assert os.listdir(odd / "KERNLET_CACHE_DIR")
    assert os.listdir(odd / "KERNLET_DUMP")

    far.write_text("\n#error stop\n")
    with pytest.raises(kl.CompileError) as caught:
        device.kernel(shader, include_dirs=[far.parent])
    assert f"{far.as_posix()}:2" in str(caught.value)
    assert value_of(pickle.loads(pickle.dumps(kernel))) == 7


def test_a_trace_is_saved_under_any_name(device, odd):
    with device.profile() as profile:
        device.kernel(SAXPY)(device.zeros(1), device.zeros(1), 1, threads=1)
    profile.save(odd / ODD / "след.json")
    assert "saxpy" in json.dumps(json.loads((odd / ODD / "след.json").read_text()))


def test_the_command_line_prints_names_that_its_stream_cannot_hold(odd):
    (odd / "Ж.wgsl").write_text(SAXPY)
    result = run_python(None, "-m", "kernlet", "check", odd / "Ж.wgsl", PYTHONIOENCODING="ascii")
    assert (result.returncode, result.stderr) == (0, "")
    assert "\\u0416.wgsl" in result.stdout


def test_the_cache_lies_where_the_system_keeps_caches(device, odd):
    variable, below = {
        "linux": ("HOME", ".cache/kernlet"),
        "darwin": ("HOME", "Library/Caches/kernlet"),
        "win32": ("LOCALAPPDATA", "kernlet/Cache"),
    }[sys.platform]
    unset = dict.fromkeys(["KERNLET_CACHE_DIR", "KERNLET_CACHE_BYTES", "XDG_CACHE_HOME"], "")
    # Mesa would take the empty variable for a folder.
    run_script(device, DOUBLE, **unset, **{variable: str(odd)}, MESA_SHADER_CACHE_DISABLE="true")
    assert list((odd / below).glob("*.kernlet-cache"))


@pytest.mark.parametrize("code", "bhilqBHILQ")
def test_each_of_cs_integers_is_taken_at_its_own_width(device, code):
    limits = np.iinfo(code)
    values = np.array([limits.min, limits.max], code)
    buffer = device.array(values)
    assert buffer.dtype == values.dtype
    assert buffer.numpy().tolist() == [limits.min, limits.max]


@pytest.mark.parametrize("dtype", [np.longdouble, np.clongdouble])
def test_long_doubles_are_as_wide_as_numpys(device, dtype):
    values = np.array([1, 2, 4], dtype) / 3
    np.testing.assert_array_equal(device.array(values).numpy(), values, strict=True)


WIDE_CONSTANTS = {
    "msl": """constant ulong u [[function_constant(0)]]; constant long s [[function_constant(1)]];
        constant float f [[function_constant(2)]];
        kernel void put(device ulong* out) { out[0] = u; out[1] = s; out[2] = ulong(f); }""",
    "glsl": """#version 450
        #extension GL_ARB_gpu_shader_int64 : require
        layout(constant_id = 0) const uint64_t u = 0; layout(constant_id = 1) const int64_t s = 0;
        layout(constant_id = 2) const float f = 0;
        layout(local_size_x = 1) in; layout(binding = 0) buffer B { uint64_t o[]; };
        void main() { o[0] = u; o[1] = uint64_t(s); o[2] = uint64_t(f); }""",
}


@pytest.mark.parametrize("language", WIDE_CONSTANTS)
def test_a_constant_keeps_more_bits_than_a_double_has(device, language):
    needs(device, "i64")
    # By way of a double, the last would be a tie, and round down.
    constants = {"u": 2**64 - 1, "s": 1 - 2**63, "f": 2**60 + 2**36 + 1}
    out = device.zeros(3, np.uint64)
    device.kernel(WIDE_CONSTANTS[language], constants=constants)(out, threads=1)
    assert out.numpy().tolist() == [2**64 - 1, 2**63 + 1, 2**60 + 2**37]
    with pytest.raises(kl.CompileError, match="cannot hold"):
        device.kernel(WIDE_CONSTANTS[language], constants=constants | {"s": 2**63})


def test_a_long_literal_keeps_its_value(device):
    literals = ["3.14159265358979323846", ".5e-30", "1E30", "123456789012345678901.", "1e999"]
    body = "".join(f"o[{i}] = {literal};" for i, literal in enumerate(literals))
    out = np.zeros(len(literals), np.float32)
    device.kernel(f"""#version 450
        layout(local_size_x = 1) in; layout(binding = 0) buffer B {{ float o[]; }};
        void main() {{ {body} }}""")(out, threads=1)
    np.testing.assert_array_equal(out, np.float32([*map(float, literals)]))


def test_numbers_are_read_rightly_after_a_change_of_locale(device):
    script = r"""if True:
        import locale
        import numpy as np
        locale.setlocale(locale.LC_ALL, "C")
        locale.setlocale(locale.LC_CTYPE, "")
        import kernlet as kl
        locale.setlocale(locale.LC_ALL, "C")
        # One of these takes the place of the table of characters that Windows has just freed.
        filling = [b"\xff" * size for size in range(512, 1024, 8) for _ in range(200)]
        out = np.zeros(1, np.float32)
        kl.kernel('''#version 450
            layout(local_size_x = 1) in; layout(binding = 0) buffer B { float o; };
            void main() { o = 3.14159265358979323846; }''')(out, threads=1)
        print(out[0])"""
    result = run_python(device, "-c", script)
    assert result.stdout == f"{np.float32(np.pi)!s}\n", result.stderr

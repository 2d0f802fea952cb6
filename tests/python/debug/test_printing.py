"""Kernels print through sys.stdout. Python's % operator gives the expected lines."""

import re

import numpy as np
import pytest

import kernlet as kl
from helpers import needs

WGSL = """
@group(0) @binding(0) var<uniform> n: i32;
@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
    let i = id.x; let x = f32(n) / 4; let v = vec3f(x, 1, 2); let w = vec2i(n, 7);
    {}
}}"""
GLSL = """#version 450
#extension GL_EXT_debug_printf : enable
layout(local_size_x = 64) in; layout(binding = 0) uniform N {{ int n; }};
void main() {{ uint i = gl_GlobalInvocationID.x; float x = n / 4.0; vec3 v = vec3(x, 1, 2); \
ivec2 w = ivec2(n, 7);
    {}
}}"""
MSL = """#include <metal_logging>
using namespace metal;
kernel void k(constant int& n, uint i [[thread_position_in_grid]]) {{
    float x = n / 4.0f; float3 v(x, 1, 2); int2 w(n, 7);
    {}
}}"""
WAYS = {
    "wgsl": (WGSL, "debugPrintf"),
    "enabled wgsl": ("enable wgpu_debug_printf;" + WGSL, "debugPrintf"),
    "glsl": (GLSL, "debugPrintfEXT"),
    "spirv": (GLSL, "debugPrintfEXT"),
    "msl": (MSL, "printf"),
    "os_log msl": (MSL, "os_log_default.log"),
}


@pytest.fixture
def printer(device, spirv):
    def compile_with(way, body):
        template, function = WAYS[way]
        source = template.format(body.replace("PRINT", function))
        if way == "spirv":
            source = spirv(source.partition("\n")[2], "-g")
        return device.kernel(source)

    return compile_with


@pytest.mark.parametrize("way", WAYS)
def test_each_call_is_a_line(printer, capsys, way):
    kernel = printer(
        way,
        r"""if (i == 3) {
            PRINT("%u %d %f", i, n, x);
            PRINT("[%5d] [%-5d] [%+.3e] [%08.2f] [%#x] %g 100%%\n", n, n, x, x, n, x);
            PRINT("%v3f and %v2d, %.1v3f", v, w, v);
            PRINT("\"); abort(); (\" */ \\ %d", i > 2);
            PRINT("");
        }""",
    )
    kernel(-5, threads=64).wait()
    assert capsys.readouterr().out.splitlines() == [
        "3 -5 -1.250000",
        "[%5d] [%-5d] [%+.3e] [%08.2f] [%#x] %g 100%%" % (-5, -5, -1.25, -1.25, 2**32 - 5, -1.25),  # noqa: UP031
        "-1.250000, 1.000000, 2.000000 and -5, 7, -1.2, 1.0, 2.0",
        '"); abort(); (" */ \\ 1',
        "",
    ]


@pytest.mark.parametrize("way", ["wgsl", "glsl", "msl"])
@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ('"%d %d", n', "takes 2 values, but the call gives 1"),
        ('"%d", n, n', "takes 1 value, but the call gives 2"),
        ('"%n", n', "'%n' in the format is no conversion"),
        ('"%*d", n, n', "'%*' in the format is no conversion"),
        ('"%99999d", n', "'%9999' in the format is no conversion"),
        ('"%lhd", n', "'%lh' in the format is no conversion"),
        ('"50%"', "'%' in the format is no conversion"),
        ('"%s", n', "a string literal"),
        ('"%d", x', "an integer"),
        ('"%v2f", v', "float"),
    ],
    ids=range(10),
)
def test_a_format_must_fit_its_arguments(printer, way, arguments, words):
    with pytest.raises(kl.CompileError, match=re.escape(words)) as raised:
        printer(way, f"PRINT({arguments});")
    assert raised.value.line == 5


def test_wide_and_narrow_numbers_keep_their_values(device, printer, capsys):
    needs(device, "i64", "f64", "f16")
    body = 'if i == 0 { PRINT("%ld %lx %.17g %g", i64(n) << 40, u64(n), f64(n) * 0.123, f16(x)); }'
    device.kernel("enable f16;" + WGSL.format(body.replace("PRINT", "debugPrintf")))(
        -5, threads=1
    ).wait()
    assert capsys.readouterr().out == f"{-5 << 40} {2**64 - 5:x} {-5 * 0.123:.17g} -1.25\n"
    values = 'long(n) << 40, uchar(n), half(x), "ab", 99, half3(v)'
    printer("msl", f'PRINT("%ld %u %g %s%c %.2v3hlf", {values});')(-5, threads=1).wait()
    assert capsys.readouterr().out == f"{-5 << 40} 251 -1.25 abc -1.25, 1.00, 2.00\n"


@pytest.mark.parametrize("way", ["wgsl", "glsl", "msl"])
def test_length_modifiers_mean_what_they_do_in_c(printer, capsys, way):
    widths = {"hh": 8, "h": 16, "hl": 32, "": 32, "l": 32, "ll": 32, "j": 32, "z": 32, "t": 32}
    body, expected = "", []
    for modifier, width in widths.items():
        for letter in "diuoxX":
            held = np.int32([-70000, 7]).astype(f"{'' if letter in 'di' else 'u'}int{width}")
            first, second = (f"%{letter}" % number for number in held)
            body += f'PRINT("%{modifier}{letter} %v2{modifier}{letter}", n, w);'
            expected.append(f"{first} {first}, {second}")
    body += 'PRINT("%Lg %lg %hg %lc%lc%lc%lc", x, x, x, 0x41, 0xe9, 0x20ac, 0x1f600);'
    body += 'PRINT("%lc%lc%lc%lc", 0xffff, 0x10ffff, 0xd800, 0x110000);'
    printer(way, f"if (i == 0) {{ {body} }}")(-70000, threads=1).wait()
    assert capsys.readouterr().out.splitlines() == [
        *expected,
        "-17500 -17500 -17500 A\xe9\u20ac\U0001f600",
        "\uffff\U0010ffff\ufffd\ufffd",
    ]


@pytest.mark.parametrize("way", ["wgsl", "msl"])
def test_lines_keep_the_order_of_launches_and_replays(device, printer, capsys, way):
    first, second = (printer(way, f'if (i == 0) {{ PRINT("{name}%d", n); }}') for name in "ab")
    with device.record() as graph:
        second(2, threads=1)
    first(1, threads=1)
    graph()
    first(3, threads=1)
    del first
    graph().wait()
    assert capsys.readouterr().out.split() == ["a1", "b2", "a3", "b2"]


@pytest.mark.parametrize("way", ["wgsl", "msl"])
def test_a_million_lines_overflow_the_ring_and_are_counted(device, printer, capsys, way):
    kernel = printer(way, 'PRINT("%u %v3f %v3f %v3f %v3f", i, v, v, v, v);')
    kernel(0, threads=1_000_000).wait()
    *lines, last = capsys.readouterr().out.splitlines()
    threads = np.array([line.partition(" ")[0] for line in lines], int)
    assert len(np.unique(threads)) == len(lines) > 50_000
    assert last.startswith(f"kernlet: {1_000_000 - len(lines)} more lines were lost.")
    kernel(0, threads=64).wait()
    assert len(capsys.readouterr().out.splitlines()) == 64

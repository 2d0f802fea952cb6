"""What an MSL file shows to the host: entry points, bindings, function constants and errors."""

import numpy as np
import pytest

import kernlet as kl
from msl_cases import HEADER

TEMPLATES = """
template <typename T, int N>
[[kernel]] void scale(device T* data [[buffer(0)]], uint i [[thread_position_in_grid]]) {
    data[i] *= N;
}
typedef decltype(scale<float, 1>) scale_t;
template [[host_name("by_" "decltype")]] [[kernel]] decltype(scale<half, 2>) scale<half, 2>;
template [[host_name("by_typedef")]] kernel scale_t scale<float, 3>;
template [[host_name("in_full")]] kernel void scale<int, 4>(device int*, uint);
namespace tools { kernel void abs(device short* data) { *data = metal::abs(*data) * 5; } }
"""


def test_instantiations_are_entry_points(device):
    cases = {"by_decltype": (np.float16, 2), "by_typedef": (np.float32, 3)}
    cases |= {"in_full": (np.int32, 4), "tools::abs": (np.int16, 5)}
    assert kl.entries(HEADER + TEMPLATES) == list(cases)
    for entry, (dtype, factor) in cases.items():
        kernel = device.kernel(HEADER + TEMPLATES, entry)
        assert kernel.bindings["data"].dtype == dtype
        data = np.array([7], dtype)
        kernel(data, threads=1)
        assert data[0] == 7 * factor


def test_an_entry_may_instantiate_a_template(device):
    for entry, dtype, factor in [
        ("scale<half, 6>", np.float16, 6),
        ("scale<uint,1 << 3>", np.uint32, 8),
    ]:
        kernel = device.kernel(HEADER + TEMPLATES, entry)
        data = np.array([7], dtype)
        kernel(data, threads=1)
        assert (data[0], kernel.label) == (7 * factor, entry)

    source = "namespace n { template <class T = int> kernel void set(device T* x) { *x = 3; } }"
    data = np.int32([0])
    device.kernel(source, "n::set<>")(data, threads=1)
    assert data[0] == 3
    for entry, message in [
        ("", r'is a template.*entry="n::set<\.\.\.>"'),
        ("n::set", "is a template"),
        ("n::set<nothing>", "nothing"),
        ("n::set<int>; <>", "is a template"),
        ("n::set<int) (>", "entry"),
    ]:
        with pytest.raises(kl.CompileError, match=message):
            device.kernel(source, entry)


def test_bindings_follow_their_indices_and_have_metals_layouts(device):
    kernel = device.kernel(
        HEADER
        + """
        enum Slot { slot_unused = 1, slot_settings };
        constant int first = 0;
        typedef struct { half weight; packed_float3 place; } Point;
        template <class T> struct Settings {
            enum Mode : ushort { off, on } mode;
            float3 shift;
            Point points[2];
            float2x2 turn;
            T a, b = 1;
            static constant int ignored = 0;
            float sum() const constant { return a + b; }
        };
        using Counters = device atomic_uint*;
        kernel void run(constant Settings<char>& settings [[buffer(slot_settings)]],
                        device float* out, threadgroup float* room, Counters counters,
                        const device uchar* bytes [[buffer(first + 0)]]) {
            room[0] = settings.points[1].place.z + settings.turn[1][0] + settings.sum();
            *out = room[0] + settings.shift.y + settings.mode + bytes[1];
        }"""
    )
    bindings = kernel.bindings
    assert [(name, b.index, b.writable) for name, b in bindings.items()] == [
        ("bytes", 0, False),
        ("out", 1, True),
        ("settings", 2, False),
        ("counters", 3, True),
        ("room", 0, True),
    ]
    dtype = bindings["settings"].dtype
    offsets = {name: dtype.fields[name][1] for name in dtype.names}
    assert offsets == {"mode": 0, "shift": 16, "points": 32, "turn": 64, "a": 80, "b": 81}
    assert (dtype.itemsize, bindings["counters"].dtype) == (96, np.uint32)

    points = [{"weight": 0, "place": [0, 0, z]} for z in (9, 1)]
    settings = {"mode": 1, "shift": [0, 10, 0], "points": points, "a": -3, "b": 5}
    settings["turn"] = [[0, 0], [100, 0]]
    out = device.zeros(1)
    kernel(device.array(np.uint16([7 << 8])), out, settings, None, room=4, threads=1)
    assert out.numpy()[0] == 1 + 100 + 2 + 10 + 1 + 7


CONSTANTS = (
    HEADER
    + """
constant bool has_bias [[function_constant(10 + 1)]];
constant float2 factors [[function_constant(2)]];
constant ushort extra [[function_constant(3)]];
constant int elsewhere [[function_constant(4)]];
constant bool no_bias = !has_bias;
constant int offset = is_function_constant_defined(extra) ? extra : 100;
kernel void run(device float* out [[buffer(0)]],
                constant float& bias [[buffer(1), function_constant(has_bias)]],
                device const int* count [[buffer(1), function_constant(no_bias)]],
                constant int& last [[buffer(2), function_constant(has_bias)]]) {
    *out = factors.x * factors.y + offset + (has_bias ? bias + last : *count);
}"""
)


def test_function_constants_set_values_and_turn_parameters_off(device):
    out = device.zeros(1)
    kernel = device.kernel(CONSTANTS, constants={11: True, "factors": (2, 0.25), "extra": 3})
    kernel(out, 20, 1000, threads=1)
    assert out.numpy()[0] == 1023.5

    kernel = device.kernel(CONSTANTS, constants={"has_bias": False, 2: (2, 3)})
    used = {name: binding.used for name, binding in kernel.bindings.items()}
    assert used == {"out": True, "count": True, "last": False}
    kernel(out, np.int32([1]), threads=1)
    assert out.numpy()[0] == 107


def test_an_attribute_may_ask_whether_a_constant_is_defined(device):
    kernel = device.kernel(
        """constant int step [[function_constant(0)]];
        kernel void run(device int* x [[function_constant(is_function_constant_defined(step))]]) {
            if (step) *x += step;
        }"""
    )
    assert not kernel.bindings["x"].used


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({"has_bias": True}, "'factors' has no value"),
        ({"has_bais": True}, r"no function constant 'has_bais'.*has_bias \(id 11\)"),
        ({"extra": -1}, "ushort, which cannot hold -1"),
        ({"extra": 2.5}, "cannot hold 2.5"),
        ({"factors": 1.0}, "float2, which cannot hold 1"),
        ({"extra": 1, 3: 1}, "twice"),
    ],
)
def test_bad_function_constants_are_named(device, constants, message):
    with pytest.raises(kl.CompileError, match=message):
        device.kernel(CONSTANTS, constants=constants)


def test_the_sources_cap_on_a_group_is_kept(device):
    source = "[[max_total_threads_per_threadgroup(4 * 16)]] kernel void run(device int* x) {}"
    assert device.kernel(source).max_group_size == 64


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("kernel void run(device float* x) { *x = missing; }", "missing"),
        ("kernel void run(device float2* x) { x[0] = x[1].xz; }", "lane that the vector lacks"),
        ("kernel void run(device float2* x) { x->xx = 1; }", "repeats a lane"),
        ("kernel void run(device float2* x) { *x += int2(1); }", "float2"),
        ("kernel void run(device half* x) { *x = as_type<half>(1); }", "same size"),
        ("kernel void run(constant float* x) { *x = 1; }", "read-only|modifiable"),
        ("kernel void run(device float* x) { (*x; }", "expected '\\)'"),
        ("float f(); kernel void run(device float* x) { *x = f(); }", "'f' is declared but never"),
        ("kernel void run(device float4* x) { *x = float4{2}; }", "first lane or all"),
        ("kernel void run(device double* x) {}", "no double"),
        ("kernel void run(float x) {}", "'float x' is not supported"),
        ("kernel void run(float2 p [[stage_in]]) {}", "stage_in"),
        ("kernel void run(device int* a [[buffer(1)]], device int* b [[buffer(1)]]) {}", "both"),
        ("kernel void run(device int* a [[buffer(nowhere)]]) {}", "cannot work out"),
        ("kernel void run(instance_acceleration_structure a) {}", "ray tracing"),
        ("struct A { texture2d<float> t; }; kernel void run(constant A& a) {}", "argument buffer"),
        ("typedef threadgroup int T; kernel void run() { T x; }", "alias of a threadgroup"),
        (
            "int f(const device int* p) { return 1; } int f(thread int* p) { return 2; }"
            "kernel void run(device int* x) { *x = f(x); }",
            "differ only in address spaces",
        ),
    ],
)
@pytest.mark.without_debug
def test_errors_quote_the_users_own_file_and_line(device, tmp_path, line, message):
    (tmp_path / "padding.h").write_text("int a();\n" * 20)
    path = tmp_path / "mine.metal"
    path.write_text(f'{HEADER}#include "padding.h"\n/* two\nlines */\n{line}\n')
    with pytest.raises(kl.CompileError, match=message) as caught:
        device.kernel(path)
    assert caught.value.line == 6
    assert "mine.metal:6" in str(caught.value)
    assert not any(word in str(caught.value) for word in ["__kl", "kernlet_user", "kernlet::"])

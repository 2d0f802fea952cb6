"""Each argument is checked against the shader, and packed by its rules."""

import dataclasses
import struct

import numpy as np
import pytest

import kernlet as kl
from helpers import SAXPY, needs

BODIES = """
struct Body { pos: vec3f, mass: f32, vel: vec3f }
@group(0) @binding(0) var<storage, read_write> bodies: array<Body>;
@group(0) @binding(1) var<storage, read> pushes: array<vec3f>;
@compute @workgroup_size(4) fn push(@builtin(global_invocation_id) id: vec3u) {
    bodies[id.x].vel += pushes[id.x] / bodies[id.x].mass;
}
"""

PARAMS = """
struct Light { on: u32, tint: vec3f }
struct Params { at: vec3f, turn: mat3x3f, lights: array<Light, 2>, bias: i32 }
@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
@compute @workgroup_size(1) fn flatten() {
    let moved = p.turn * p.at;
    out[0] = moved.x; out[1] = moved.y; out[2] = moved.z;
    out[3] = p.turn[0][2]; out[4] = p.lights[1].tint.z;
    out[5] = f32(p.lights[1].on); out[6] = f32(p.bias);
}
"""

LIST = """
struct List { count: u32, items: array<vec2f> }
@group(0) @binding(0) var<storage, read> source: List;
@group(0) @binding(1) var<storage, read_write> copy: List;
@compute @workgroup_size(8) fn double(@builtin(global_invocation_id) id: vec3u) {
    if id.x == 0u { copy.count = source.count + arrayLength(&source.items); }
    copy.items[id.x] = 2.0 * source.items[id.x];
}
"""

TURN = np.arange(9.0).reshape(3, 3)


def params(**changes):
    lights = [{"on": 0, "tint": (0, 0, 0)}, {"on": 9, "tint": [4, 5, 6.5]}]
    return {"at": (1, 2, 3), "turn": TURN, "lights": lights, "bias": -7} | changes


def test_a_struct_has_the_shaders_padding(device):
    push = device.kernel(BODIES)
    dtype = push.bindings["bodies"].dtype
    assert (dtype.itemsize, [dtype.fields[name][1] for name in dtype.names]) == (32, [0, 12, 16])
    bodies = device.array({"pos": (0, 0, 0), "mass": [1, 2], "vel": (1, 1, 1)}, dtype)
    push(bodies, device.array([[1, 2, 3], [2, 4, 8]], push.bindings["pushes"].dtype), threads=2)
    assert bodies.numpy()["vel"].tolist() == [[2, 3, 4], [2, 3, 5]]


def test_a_packed_struct_is_refused_with_both_layouts(device):
    packed = device.zeros(8, [("pos", "f4", 3), ("mass", "f4"), ("vel", "f4", 3)])
    with pytest.raises(kl.ArgumentError, match="(?s)push: 'bodies'.*of 32 bytes.*of 28 bytes"):
        device.kernel(BODIES)(packed, device.zeros((8, 4)), threads=8)


@pytest.mark.parametrize("shape", [(4, 3), (12,), (2, 8)])
def test_vec3_needs_its_padding(device, shape):
    push = device.kernel(BODIES)
    with pytest.raises(kl.ArgumentError, match="'pushes'.*16-byte stride"):
        push(device.zeros((4, 8)), device.zeros(shape), threads=4)


def test_a_uniform_is_packed_by_the_shaders_rules(device):
    flatten, out = device.kernel(PARAMS), device.zeros(7)
    dtype = flatten.bindings["p"].dtype
    record = device.array(params(), dtype)
    as_dataclass = dataclasses.make_dataclass("Params", list(params()))(**params())
    host = record.numpy()
    # Host m[i][j] is column i, row j, so the shader's m * v is NumPy's v @ m.
    expected = [*(np.array([1, 2, 3]) @ TURN), TURN[0][2], 6.5, 9, -7]
    for value in (
        params(),
        params(turn=TURN.tolist()),
        as_dataclass,
        record,
        host,
        host[()],
        host.tobytes(),
    ):
        out.write(np.zeros(7))
        flatten(value, out, threads=1)
        assert out.numpy().tolist() == expected


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"at": (1, 2, 3)}, "lacks the field 'turn'"),
        (params(bais=1), "no field 'bais'.\nIts fields are: at, turn, lights, bias"),
        (params(at=(1, 2)), r"'p\.at'.*sequence of 2"),
        (params(bias=2.5), r"'p\.bias' is i32.*2\.5"),
        (params(bias=2**31), r"'p\.bias'"),
        (params(bias=10**400), "too large"),
        (params(bias="1"), "a str"),
        (params(at=(1e39, 0, 0)), r"'p\.at\[0\]'"),
        (params(lights=[{"on": -1, "tint": (0, 0, 0)}] * 2), r"'p\.lights\[0\]\.on' is u32.*-1"),
        (b"\0" * 12, "exactly 144 bytes"),
        (3, "by name"),
    ],
)
def test_a_value_that_does_not_fit_is_named(device, value, message):
    with pytest.raises(kl.ArgumentError, match=message):
        device.kernel(PARAMS)(value, device.zeros(7), threads=1)


def test_a_list_that_holds_itself_is_refused(device):
    endless = []
    endless.append(endless)
    with pytest.raises(kl.ArgumentError, match="nested"):
        device.kernel(SAXPY)(endless, device.zeros(1), 1, threads=1)


@pytest.mark.parametrize(
    "a", [2, 2.0, np.float64(2), np.int8(2), np.array(2.0), struct.pack("f", 2)]
)
def test_any_number_fills_a_float(device, a):
    y = device.zeros(2)
    device.kernel(SAXPY)([1, 2.5], y, a, threads=2)
    assert y.numpy().tolist() == [2, 5]


@pytest.mark.parametrize("length", [1, 3, 5000])
def test_a_struct_may_end_in_a_runtime_sized_array(device, length):
    double = device.kernel(LIST)
    items = np.arange(2.0 * length).reshape(length, 2)
    dtype = double.bindings["copy"].sized(length)
    for source in (
        {"count": 10, "items": items},
        device.array({"count": 10, "items": items}, dtype),
    ):
        copy = device.zeros((), dtype)
        double(source, copy, threads=length)
        assert copy.numpy()["count"] == 10 + length
        assert np.array_equal(copy.numpy()["items"], 2 * items)


@pytest.mark.parametrize("dtype", ["float64", "int64", "int32"])
def test_another_dtype_is_refused_with_the_fix(device, dtype):
    message = (
        f"saxpy: 'x' is array<f32>, but the buffer holds {dtype}.\nCreate it with dtype=np.float32."
    )
    for x in (device.zeros(4, dtype), np.zeros(4, dtype)):
        with pytest.raises(kl.ArgumentError, match=message):
            device.kernel(SAXPY)(x, device.zeros(4), 1, threads=4)


def test_uint8_is_raw_bytes_in_whole_elements(device):
    saxpy, y = device.kernel(SAXPY), device.zeros(2)
    raw = device.array(np.float32([1, 2]).view(np.uint8))
    saxpy(raw, y, 3, threads=2)
    assert y.numpy().tolist() == [3, 6]
    with pytest.raises(kl.ArgumentError, match="whole number of 4-byte elements"):
        saxpy(raw[:6], y, 3, threads=2)


def test_numpy_arrays_are_copied_in_and_back(device):
    y = np.ones(8, np.float32)
    device.kernel(SAXPY)(np.arange(4, dtype=">f4")[::-1], y[::2], 2, threads=4)
    assert y.tolist() == [7, 1, 5, 1, 3, 1, 1, 1]


def test_a_read_only_array_cannot_take_results(device):
    with pytest.raises(kl.ArgumentError, match="'y'.*read-only"):
        device.kernel(SAXPY)([1], np.frombuffer(bytes(4), np.float32), 1, threads=1)


@pytest.mark.parametrize("start", [0, 1, 3, 64])
@pytest.mark.without_debug
def test_disjoint_slices_work_from_any_element(device, start):
    expected = np.arange(80, dtype=np.float32)
    whole = device.array(expected)
    x, y = slice(start, start + 5), slice(start + 5, start + 10)
    device.kernel(SAXPY)(whole[x], whole[y], 2, threads=64)
    expected[y] += 2 * expected[x]
    assert np.array_equal(whole.numpy(), expected)


@pytest.mark.without_debug
def test_an_unaligned_slice_binds_as_vectors(device):
    twice = device.kernel("""
        @group(0) @binding(0) var<storage, read_write> v: array<vec4f>;
        @compute @workgroup_size(4)
        fn twice(@builtin(global_invocation_id) id: vec3u) { v[id.x] *= 2.0; }
    """)
    whole = device.array(np.ones(10, np.float32))
    twice(whole[1:9], threads=4)
    assert whole.numpy().tolist() == [1, *[2] * 8, 1]


@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.without_debug
def test_three_halves_are_three(device, start):
    needs(device, "f16")
    fill = device.kernel("""
        enable f16;
        @group(0) @binding(0) var<storage, read_write> h: array<f16>;
        @group(0) @binding(1) var<uniform> step: f16;
        @compute @workgroup_size(8) fn fill(@builtin(global_invocation_id) id: vec3u) {
            h[id.x] += step * f16(arrayLength(&h));
        }
    """)
    expected = np.ones(6, np.float16)
    whole = device.array(expected)
    fill(whole[start : start + 3], 0.25, threads=8)
    expected[start : start + 3] += 0.75
    assert np.array_equal(whole.numpy(), expected)


def test_overlapping_arguments_are_refused(device):
    saxpy, host = device.kernel(SAXPY), np.zeros(8, np.float32)
    buffer = device.array(host)
    pairs = [
        (buffer, buffer),
        (buffer[:5], buffer[4:]),
        (host, host),
        (host[:5], host[4:]),
        (host[::-1], host),
    ]
    for x, y in [*pairs, (device.wrap(host), device.wrap(host[2:]))]:
        with pytest.raises(kl.ArgumentError, match="'x' and 'y' overlap"):
            saxpy(x, y, 1, threads=4)


def test_arguments_alias_in_msl(device):
    chain = device.kernel("""
        kernel void chain(device float* a, device float* b) { a[1] = 5; b[1] = b[0] + 1; }
    """)
    host = np.zeros(3, np.float32)
    buffer = device.array(host)
    for whole in (buffer, host):
        chain(whole, whole[1:], threads=1)
        assert np.asarray(whole).tolist() == [0, 5, 6]


def test_a_buffer_from_another_device_is_refused(device):
    others = [name for name in kl.devices() if name != device.id]
    if not others:
        pytest.skip("there is one device")
    foreign = kl.Device(others[0]).zeros(1)
    with pytest.raises(kl.ArgumentError, match=f"'x'.*{others[0]}.*{device.id}"):
        device.kernel(SAXPY)(foreign, device.zeros(1), 1, threads=1)
    with pytest.raises(kl.ArgumentError, match=others[0]):
        device.zeros(1).write(foreign)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda k, x, y: k(x, y, alpha=1, threads=1),
            "no binding 'alpha'.\nIts bindings are: x, y, a",
        ),
        (lambda k, x, y: k(x, y, threads=1), "'a' is f32, but the argument is missing"),
        (lambda k, x, y: k(None, y, 1, threads=1), "'x'.*None"),
        (lambda k, x, y: k(x, y, 1, 2, threads=1), "more positional"),
        (lambda k, x, y: k(x, y, 1, x=x, threads=1), "'x' is given twice"),
        (lambda k, x, y: k(x, [0.0], 1, threads=1), "may write it"),
        (lambda k, x, y: k(x, y, object(), threads=1), "'a' is f32"),
        (lambda k, x, y: k(x, y, x[:0], threads=1), "needs 4"),
    ],
)
def test_a_bad_call_says_why_and_changes_nothing(device, call, message):
    x, y = device.array([1.0]), device.array([5.0])
    with pytest.raises(kl.ArgumentError, match=message) as caught:
        call(device.kernel(SAXPY), x, y)
    assert isinstance(caught.value, ValueError) and isinstance(caught.value, TypeError)
    assert y.numpy().tolist() == [5]


def test_an_unused_binding_is_accepted_and_not_required(device):
    mark = device.kernel("""
        @group(1) @binding(0) var<storage, read_write> out: array<u32>;
        @group(0) @binding(3) var<storage, read> spare: array<f32>;
        @compute @workgroup_size(1) fn mark() { out[0] += 1u; }
    """)
    assert [(name, b.used) for name, b in mark.bindings.items()] == [
        ("spare", False),
        ("out", True),
    ]
    out = device.zeros(1, np.uint32)
    mark(device.zeros(2), out, threads=1)
    mark(None, out, threads=1)
    mark(**{"".join(["o", "ut"]): out}, threads=1)  # A name that is not interned.
    assert out.numpy()[0] == 3

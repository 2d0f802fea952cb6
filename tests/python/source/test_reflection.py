"""What kernlet reads from a shader. The offsets follow the WGSL spec's layout rules."""

import numpy as np
import pytest

import kernlet as kl

TWO_ENTRIES = """
struct Inner { a: vec3f, b: f32, @align(16) c: vec2u }
struct Outer { m: mat3x3f, inner: array<Inner, 2>, @size(12) flag: i32, n: mat2x2f }
@group(1) @binding(0) var<uniform> outer: Outer;
@group(0) @binding(5) var<storage, read_write> out: array<vec3f>;
@group(0) @binding(2) var<storage> ints: array<i32>;
@group(0) @binding(2) var<storage, read_write> counters: array<atomic<u32>>;
@group(2) @binding(1) var image: texture_storage_2d<rgba8unorm, write>;
@group(2) @binding(0) var nearest: sampler;

@compute @workgroup_size(1) fn gather() {
    out[0] = outer.m[2] + outer.inner[1].a;
    out[1] = vec3(outer.inner[1].b, f32(outer.inner[0].c.y), f32(outer.flag + ints[0]));
    out[2] = vec3(outer.n[1], outer.n[0].y);
}
@compute @workgroup_size(2, 3, 4) fn count() { atomicAdd(&counters[0], 1u); }

struct Varying { @builtin(position) at: vec4f, @location(0) number: u32 }
@vertex fn draw() -> Varying { return Varying(); }
"""


def offsets(dtype):
    return {name: field[1] for name, field in dtype.fields.items()}


def test_entries_are_the_compute_ones():
    assert kl.entries(TWO_ENTRIES) == ["gather", "count"]


@pytest.mark.parametrize("entry", [None, "draw", "gahter"])
def test_the_entry_must_be_one_of_them(device, entry):
    with pytest.raises(kl.CompileError, match="gather, count"):
        device.kernel(TWO_ENTRIES, entry)


def test_bindings_are_in_slot_order_and_a_shared_slot_goes_to_its_user(device):
    count = device.kernel(TWO_ENTRIES, "count")
    assert count.group_size == (2, 3, 4)
    assert [
        (name, b.kind, b.group, b.index, b.writable, b.used) for name, b in count.bindings.items()
    ] == [
        ("counters", "storage", 0, 2, True, True),
        ("out", "storage", 0, 5, True, False),
        ("outer", "uniform", 1, 0, False, False),
        ("nearest", "sampler", 2, 0, False, False),
        ("image", "texture", 2, 1, True, False),
    ]
    assert count.bindings["counters"].dtype == np.uint32


def test_the_kernel_reads_where_the_layout_says(device):
    gather = device.kernel(TWO_ENTRIES, "gather")
    assert next(iter(gather.bindings)) == "ints"
    outer = gather.bindings["outer"].dtype
    assert (offsets(outer), outer.itemsize) == ({"m": 0, "inner": 48, "flag": 112, "n": 128}, 144)
    inner = outer["inner"].base
    assert (offsets(inner), inner.itemsize) == ({"a": 0, "b": 12, "c": 16}, 32)

    words = np.arange(36, dtype=np.float32)
    words.view(np.int32)[[17, 28]] = 17, 28
    out = np.zeros((3, 4), np.float32)
    gather(np.int32([100]), out, words.tobytes(), groups=1)
    assert out[:, :3].tolist() == [[8 + 20, 9 + 21, 10 + 22], [23, 17, 128], [34, 35, 33]]


def test_a_struct_is_as_aligned_as_its_members_attributes(device):
    source = """
        const wide = 16;
        struct Inner { @size(4) @align(
            wide * 2) a: u32 }
        alias Pair = array<Inner, 2>;
        struct Middle { x: u32, pair: Pair }
        struct Outer { y: vec2f, middle : Middle, z: u32 }
        @group(0) @binding(0) var<storage, read_write> outer: Outer;
        @compute @workgroup_size(1) fn main() { outer.middle.pair[1].a = 7; }"""
    kernel = device.kernel(source)
    outer = kernel.bindings["outer"].dtype
    assert (offsets(outer), outer.itemsize) == ({"y": 0, "middle": 32, "z": 128}, 160)
    words = np.zeros(40, np.uint32)
    kernel(words.view(np.uint8), groups=1)
    assert np.flatnonzero(words).tolist() == [(32 + 32 + 32) // 4]
    with pytest.raises(kl.CompileError) as caught:
        device.kernel(source.replace("= 7", "= 7 + vec2f(outer.y)"))
    assert caught.value.line == 9

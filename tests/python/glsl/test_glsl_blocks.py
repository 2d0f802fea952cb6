"""Where the members of blocks and atomic counters lie."""

import numpy as np
import pytest

import kernlet as kl

HEAD = """#version 450
layout(local_size_x_id = 5) in;
layout(constant_id = 0) const int N = 2;
layout(constant_id = 1) const bool WIDE = false;
const int M = N * 2;
layout(binding = 0) buffer Out { float o; };
"""
# Each length at the defaults, and with LARGER.
LARGER = {"N": 5, 1: True, 5: 4}
LENGTHS = {
    "N": (2, 5),
    "N * 2": (4, 10),
    "M": (4, 10),
    "WIDE ? -(~N) : 3": (3, 6),
    "ivec3(N, 1, M).zx.x + int(WIDE)": (4, 11),
    "gl_WorkGroupSize.x + 1": (2, 5),
    "8 / N": (4, 1),
}


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("larger", [False, True])
def test_a_member_lies_behind_an_array_that_constants_size(device, length, larger):
    count = LENGTHS[length][larger]
    kernel = device.kernel(
        f"""{HEAD}
        layout(binding = 1) readonly buffer S {{ float taps[{length}]; float gain; }} s;
        layout(binding = 2) uniform U {{ float taps[{length}]; float gain; }} u;
        layout(push_constant) uniform P {{ float taps[{length}]; float gain; }} p;
        void main() {{
            const int last = {count - 1};
            o = s.taps[last] * s.gain + u.taps[last] * u.gain + p.taps[last] * p.gain;
        }}""",
        constants=LARGER if larger else {},
    )
    room = max(count, LENGTHS[length][0])
    offsets = [kernel.bindings[name].dtype.fields["gain"][1] for name in "sup"]
    assert offsets == [4 * room, 16 * room, 4 * room]
    out, taps = np.zeros(1, np.float32), list(range(1, count + 1))
    kernel(out, *({"taps": taps, "gain": gain} for gain in (1, 10, 100)), groups=1)
    assert out[0] == 111 * count


@pytest.mark.parametrize("n", [2, 3])
def test_nested_arrays_lie_as_those_of_a_fixed_length_do(device, n):
    source = f"""{HEAD}
        struct Row {{ float taps[L]; vec2 shift; }};
        layout(binding = 1) readonly buffer B {{
            Row rows[L];
            float grid[L][2];
            layout(row_major) mat2x3 turns[L];
            layout(align = 256) float aligned;
            layout(offset = 1024) float stated;
            float next[L];
            Row rest[];
        }};
        void main() {{
            o = rows[1].shift.y + grid[3][1] + turns[3][1][2] + aligned + stated + rest[1].taps[3];
        }}"""
    results = []
    for length in "N*2", 2 * n:
        kernel = device.kernel(source, constants={"N": n}, defines={"L": length})
        dtype, out = kernel.bindings["B"].sized(2), np.zeros(1, np.float32)
        kernel(out, np.arange(dtype.itemsize // 4, dtype=np.float32).view(dtype), groups=1)
        results.append((dtype, out[0]))
    assert results[0] == results[1]
    assert (dtype.fields["aligned"][1] % 256, dtype.fields["stated"][1]) == (0, 1024)


@pytest.mark.parametrize(
    ("members", "n", "words"),
    [
        ("float taps[N]; layout(offset = 8) float gain;", 3, "'taps' runs into 'gain' at byte 8"),
        ("float taps[N - 1]; float gain;", 1, "'taps' has a length of less than 1"),
        ("float taps[N]; float gain;", 2**30, "numbers in a block"),
    ],
)
def test_an_array_that_cannot_fit_is_named(device, members, n, words):
    with pytest.raises(kl.CompileError, match=words):
        device.kernel(
            f"{HEAD} buffer B {{ {members} }}; void main() {{ o = gain; }}", constants={"N": n}
        )


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ("float taps[N]; float gain;", "'taps' runs into 'gain'"),
        ("float gain; Row rows[2];", "the elements of 'rows' run into each other"),
    ],
)
def test_in_spirv_the_offsets_are_fixed(device, spirv, members, words):
    code = spirv(f"""layout(constant_id = 0) const int N = 2;
        struct Row {{ float taps[N]; }};
        layout(binding = 0) buffer B {{ {members} }};
        void main() {{ gain = 1; }}""")
    with pytest.raises(kl.CompileError, match=words):
        device.kernel(code, constants={"N": 3})


def test_counters_keep_their_bindings_and_offsets(device):
    kernel = device.kernel("""#version 460
        layout(local_size_x = 4) in;
        uniform atomic_uint anywhere;
        layout(set = 1, binding = 0) uniform atomic_uint apart;
        layout(binding = 4, offset = 4) uniform atomic_uint;
        layout(binding = 4) uniform atomic_uint lone;
        layout(binding = 3) buffer Out { uint slots[]; };
        layout(binding = 2, offset = 8) uniform atomic_uint third;
        layout(binding = 2) uniform atomic_uint pair[2];
        layout(binding = 2, offset = 0) uniform atomic_uint first;
        void main() {
            slots[atomicCounterIncrement(first)] = 7;
            atomicCounterAdd(third, 2);
            atomicCounterAdd(pair[1], 3);
            atomicCounterDecrement(lone);
            atomicCounterMax(anywhere, 5);
            atomicCounterOr(apart, 6);
        }""")
    assert list(kernel.bindings) == ["atomic_counters_2", "slots", "lone", "anywhere", "apart"]
    buffers = [np.uint32(each) for each in ([0] * 5, [0] * 4, [9, 9], [0], [0])]
    kernel(*buffers, groups=1)
    assert [each.tolist() for each in buffers] == [[4, 0, 8, 0, 12], [7] * 4, [9, 5], [5], [6]]


@pytest.mark.parametrize(
    ("layout", "words"),
    [("offset = 0", "same offset"), ("set = 1", "'a' and 'b' are in different")],
)
def test_counters_that_collide_are_refused(device, layout, words):
    with pytest.raises(kl.CompileError, match=words) as caught:
        device.kernel(f"""layout(binding = 1) uniform atomic_uint a;
            layout(binding = 1, {layout}) uniform atomic_uint b;
            void main() {{}}""")
    assert caught.value.line == 2

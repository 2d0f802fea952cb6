"""With checked=True an index outside a buffer touches no other memory and raises KernelError."""

import numpy as np
import pytest

import kernlet as kl
from helpers import needs_simd_groups
from msl_cases import HEADER

SOURCE = (
    HEADER
    + """
struct Pair { int first, second; };
struct Cursor { device int* at; void put(int value) { *at++ = value; } };
template <class T> T load(const device T* from, int i) { return from[i]; }

kernel void touch(device int* data, constant int* table, constant int& way, constant int& i) {
    device int *moved = data + 1000, *end = &data[8];
    const device auto* same = data;
    switch (way) {
    case 0: data[i] = 1; break;
    case 1: data[0] = load(data, i) + 1; break;
    case 2: moved[i - 1000] = 1; break;
    case 3: *(end - 8 + i) = 1; break;
    case 4: Cursor{&data[i]}.put(1); break;
    case 5: atomic_fetch_add_explicit((device atomic_int*)&data[i], 1, memory_order_relaxed); break;
    case 6: data[0] = same[i] + (same < end && data != nullptr && end - data == 8); break;
    case 7: (reinterpret_cast<device Pair*>(data) + i)->second = 1; break;
    case 8: data[0] = table[i]; break;
    }
}"""
)


@pytest.mark.parametrize("way", range(9))
def test_every_way_to_reach_an_element_is_checked(device, way):
    kernel = device.kernel(SOURCE, checked=True)
    table = device.array(np.ones(5, np.int32))
    name, length = {7: ("data", 4), 8: ("table", 5)}.get(way, ("data", 8))
    for index in [length, -1, 2**30]:
        memory = device.zeros(24, np.int32)
        with pytest.raises(kl.KernelError, match=rf"index {index} .*'{name}'.* is {length}\b"):
            kernel(memory[8:16], table, way, index, threads=1).wait()
        assert not memory.numpy()[:8].any() and not memory.numpy()[16:].any()

    data = device.zeros(8, np.int32)
    kernel(data, table, way, length - 1, threads=1).wait()
    assert data.numpy().sum() == 1


def test_a_null_pointer_has_no_elements(device):
    kernel = device.kernel(SOURCE, checked=True)
    with pytest.raises(kl.KernelError, match="table"):
        kernel(device.zeros(8, np.int32), None, 8, 0, threads=1).wait()


NULL_READS = (
    HEADER
    + """
constant bool is_scaled [[function_constant(0)]];
struct Scale { float factor; half shift; };
template <bool has_tags> float pick(const threadgroup int* tags, float value, uint i) {
    const int tag = tags[i];
    return has_tags ? tag : value;
}

kernel void run(device float* x, constant Scale& scale [[function_constant(is_scaled)]],
                device const char* bias, uint i [[thread_position_in_grid]]) {
    const Scale copy = scale;
    const char unused = bias[0], second = bias[1];
    x[i] = pick<WAY == 1>(nullptr, x[i] + 1, i);
    if (is_scaled || WAY == 2) x[i] += copy.shift;
    if (WAY == 3 && second == 0) x[i] = 0;
}"""
)


@pytest.mark.parametrize(("way", "read"), [(0, None), (1, "= tags"), (2, "= scale"), (3, "= bias")])
def test_a_read_through_null_is_a_fault_only_if_it_is_used(device, way, read):
    options = {"constants": {"is_scaled": False}, "defines": {"WAY": way}, "checked": True}
    kernel, x = device.kernel(NULL_READS, **options), np.arange(8, dtype=np.float32)
    if read:
        with pytest.raises(kl.KernelError, match=read):
            kernel(x, None, None, threads=8).wait()
    else:
        kernel(x, None, None, threads=8).wait()
        np.testing.assert_array_equal(x, np.arange(1, 9))


def test_a_simdgroup_matrix_must_fit_its_buffer(device):
    needs_simd_groups(device)
    kernel = device.kernel(
        HEADER
        + """kernel void copy(device const float* from, device float* to) {
            simdgroup_float8x8 tile;
            simdgroup_load(tile, from);
            simdgroup_store(tile, to, 16, ulong2(8, 0));
        }""",
        checked=True,
    )
    x = np.arange(64, dtype=np.float32)
    out = device.zeros(128)
    with pytest.raises(kl.KernelError, match="'to'"):
        kernel(x, out[:127], threads=32, group_size=32).wait()
    assert out.numpy()[127] == 0
    kernel(x, out, threads=32, group_size=32).wait()
    np.testing.assert_array_equal(out.numpy().reshape(8, 16)[:, 8:], x.reshape(8, 8))


def test_pointers_convert_to_and_from_integers(device):
    kernel = device.kernel(
        """using Words = device uint*;
        kernel void casts(device uint* out) {
            *(device uint*)((uintptr_t)out + 4) = 1;
            *reinterpret_cast<device uint*>(reinterpret_cast<ulong>(out) + 8) = 2;
            reinterpret_cast<Words>(reinterpret_cast<device char*>(out) + 12)[0] = 3;
            out[0] = (long)(out + 4) - size_t(out);
        }""",
        checked=True,
    )
    out = np.zeros(4, np.uint32)
    kernel(out, threads=1)
    assert out.tolist() == [16, 1, 2, 3]


def test_a_long_kernel_has_room_for_its_checks(device):
    """On cpu its parts have large frames, but only one is on the stack at a time."""
    needs_simd_groups(device)
    products = "".join(
        f"simdgroup_load(a, x + {64 * i}); simdgroup_multiply_accumulate(sum, a, a, sum);\n"
        for i in range(120)
    )
    source = f"""kernel void squares(device const float* x, device float* out) {{
        simdgroup_float8x8 a, sum(0.0f);
        {products}
        simdgroup_store(sum, out);
    }}"""
    x = np.random.default_rng(0).integers(-4, 5, (120, 8, 8)).astype(np.float32)
    out = device.zeros((8, 8))
    device.kernel(HEADER + source, debug=True)(x, out, threads=32, group_size=32).wait()
    np.testing.assert_array_equal(out.numpy(), (x @ x).sum(0))

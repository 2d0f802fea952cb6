"""kernlet.compat.torch_mps against NumPy. The test of tensors skips without PyTorch."""

import numpy as np
import pytest

import kernlet as kl
from kernlet.compat.torch_mps import compile_shader

LIBRARY = compile_shader("""
#include <metal_stdlib>
using namespace metal;

kernel void ramp(device float* x, constant float& start [[buffer(2)]],
                 constant uint& step [[buffer(3)]], uint i [[thread_position_in_grid]]) {
    x[i] = start + i * step;
}
kernel void add_strided(device uint* y, device const uint* x, constant long* strides,
                        uint2 at [[thread_position_in_grid]], uint2 size [[threads_per_grid]]) {
    y[at.y * size.x + at.x] += x[at.y * strides[0] + at.x * strides[1]];
}
struct Pair { half a; half b; };
kernel void numbers(device float* y, constant float3& v, constant Pair& pair, constant bool& flag,
                    constant int* list, uint3 size [[threads_per_threadgroup]]) {
    y[0] = v.x + v.y + v.z;
    y[1] = float(pair.a) - float(pair.b);
    y[2] = flag ? list[1] : 0;
    y[3] = size.x;
}
""")


@pytest.fixture(autouse=True)
def default_device(device, monkeypatch):
    monkeypatch.setenv("KERNLET_DEVICE", device.id)


def test_arguments_go_by_index_and_threads_by_the_first_array(device):
    x = np.zeros((3, 700), np.float32)
    LIBRARY.ramp(x, 0, 2, 3)
    np.testing.assert_array_equal(x.ravel(), 2 + 3 * np.arange(2100))
    buffer = device.zeros(5)
    LIBRARY.ramp(buffer[1:], 0, 0.5, 1, threads=3, group_size=2)
    assert buffer.numpy().tolist() == [0, 0.5, 1.5, 2.5, 0]


def test_an_array_is_an_address_of_any_type():
    x, y = np.arange(40, dtype=np.int32).reshape(5, 8)[1:, ::2].T, np.ones((4, 4), np.int32)
    LIBRARY.add_strided(y, x, [2, 8], threads=[4, 4], group_size=[2, 2])
    np.testing.assert_array_equal(y, x + 1)


def test_numbers_take_the_parameters_type_or_the_cast():
    y = np.zeros(4, np.float32)
    for casts in ({2: "fp16"}, {2: "fp16", 4: "int32"}):
        LIBRARY.numbers(y, [1.0, 2, 4], (3.5, 1), True, [5, -6], threads=300, arg_casts=casts)
        assert y.tolist() == [7, 2.5, -6, 300]


@pytest.mark.parametrize("threads", [(5,), (1500,), (5, 3), (1500, 2), (5, 1, 2)])
def test_the_default_group_is_one_row_and_only_one_count_narrows_it(threads):
    kernel = compile_shader("""
        kernel void sizes(device packed_uint3* y, uint3 at [[thread_position_in_grid]],
                          uint3 grid [[threads_per_grid]], uint3 size [[threads_per_threadgroup]],
                          uint3 asked [[dispatch_threads_per_threadgroup]]) {
            uint i = at.x + grid.x * (at.y + grid.y * at.z);
            y[2 * i] = asked;
            y[2 * i + 1] = size;
        }
    """).sizes
    most, width = kernel.max_threads_per_threadgroup, threads[0]
    y = np.zeros((*threads[::-1], 2, 3), np.uint32)
    kernel(y, threads=threads)
    expected = np.ones_like(y)
    expected[..., 0, 0] = most if len(threads) > 1 else min(most, width)
    expected[..., 1, 0] = np.minimum(most, width - np.arange(width) // most * most)
    np.testing.assert_array_equal(y, expected)


def test_the_library_lists_its_kernels():
    assert dir(LIBRARY) == ["add_strided", "numbers", "ramp"]
    assert LIBRARY.ramp.max_threads_per_threadgroup >= LIBRARY.ramp.thread_execution_width == 32
    with pytest.raises(AttributeError, match="no kernel 'rump'. Its kernels are: ramp, "):
        LIBRARY.rump()


def test_bad_calls_say_what_to_change():
    x = np.zeros(4, np.float32)
    for arguments, options, message in [
        ((x, 0, 1.0), {}, "no argument gives 'step'"),
        ((x.astype(float), 0, 1.0, 1), {}, "'x': The array holds float64"),
        ((x[::-1], 0, 1.0, 1), {}, "reversed"),
        ((x, 0, 1.0, 1.5), {}, "'step': It is uint, but the argument is 1.5"),
        ((x, 0, "one", 1), {}, "Pass a tensor, a number"),
        ((x, 0, 1.0, 1), {"arg_casts": "fp8"}, "no cast 'fp8'"),
        ((1, 0, 1.0, 1), {}, "give threads="),
    ]:
        with pytest.raises(kl.ArgumentError, match=message):
            LIBRARY.ramp(*arguments, **options)
    assert not x.any()


def test_tensors_are_used_in_place(device):
    if device.backend == "vulkan":
        pytest.skip("PyTorch has no tensors there")
    torch = pytest.importorskip("torch")
    if device.kind == "gpu" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    x = torch.arange(40, dtype=torch.int32, device=device.id).reshape(5, 8)[1:, ::2].T
    y = torch.ones((4, 4), dtype=torch.int32, device=device.id)
    LIBRARY.add_strided(y, x, x.stride(), threads=(4, 4))
    assert torch.equal(y, x + 1)
    ramp = torch.zeros(2000, device=device.id, requires_grad=True)
    LIBRARY.ramp(ramp, 0, torch.tensor(0.5), 2)
    assert torch.equal(ramp, 0.5 + 2 * torch.arange(2000, device=device.id))


def test_a_kernel_tells_the_size_of_its_threadgroup_variables():
    library = compile_shader("""
        kernel void turn(device float* x, uint i [[thread_position_in_grid]]) {
            threadgroup float held[64];
            held[i] = x[i];
            metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup);
            x[i] = held[63 - i];
        }""")
    assert library.turn.static_thread_group_memory_length == 256

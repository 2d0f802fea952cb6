"""What a language leaves undefined is a fault on every device."""

import numpy as np
import pytest

import kernlet as kl
from checked import LIKE_C, checked_kernel, fault, launch, run


@pytest.mark.parametrize("language", LIKE_C)
@pytest.mark.parametrize("result", ["7u / (x[i] ^ 9u)", "uint(7 % (int(x[i]) - 9))"])
def test_a_division_by_zero(device, language, result):
    message = fault(device, language, f"y[i] = {result}; // here", "undefined")
    assert "thread (9, 0, 0) divides an integer by zero." in message


@pytest.mark.parametrize("language", ["glsl", "spirv", "slang", "hlsl"])
def test_a_shift_by_the_width(device, language):
    vector = "uvec2" if language in {"glsl", "spirv"} else "uint2"
    body = f"y[i] = ({vector}(i, i) << {vector}(1, x[i] == 9 ? 32 : 31)).y; // here"
    assert "(9, 0, 0) shifts an integer of 32 bits by 32." in fault(
        device, language, body, "undefined"
    )


def test_a_misaligned_access(device):
    body = "if (i == 9) *(device uint4*)y = *(device uint4*)(x + x[1]); // here"
    assert "multiple of 16 bytes" in fault(device, "msl", body, "undefined")


def test_what_a_language_defines_is_no_fault(device):
    i = np.arange(64)
    np.testing.assert_array_equal(run(device, "msl", "y[i] = 1u << x[i];"), 1 << i % 32)
    device.kernel(
        """@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @compute @workgroup_size(1) fn main() { y[1] = (7 / y[0]) << (y[0] + 33); }""",
        debug=True,
    )(y := device.zeros(2, np.uint32), threads=1)
    assert y.numpy()[1] == 14


@pytest.mark.parametrize("language", ["glsl", "msl"])
def test_surplus_threads_may_divide_by_zero(device, language):
    head = {
        "glsl": """#version 450
            layout(local_size_x = 64) in; layout(binding = 0) buffer X { uint x[]; };
            void main() { uint i = gl_GlobalInvocationID.x;""",
        "msl": "kernel void run(device uint* x, uint i [[thread_position_in_grid]]) {",
    }[language]
    kernel = checked_kernel(device, language, "x[i] = 12 / x[i];", head=head)[0]
    x = device.array(np.array([1, 2, 3, 0], np.uint32))
    kernel(x, threads=3, **{} if kernel.group_size else {"group_size": 64})
    assert x.numpy().tolist() == [12, 6, 4, 0]


def test_the_check_can_be_picked_alone(device):
    kernel = checked_kernel(device, "glsl", "y[i + 1] = 7 / x[i];", debug={"undefined"})[0]
    with pytest.raises(kl.KernelError, match="divides"):
        launch(kernel)

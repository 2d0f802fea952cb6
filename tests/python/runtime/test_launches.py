"""The right threads run, in order."""

import time

import numpy as np
import pytest

import kernlet as kl
from helpers import SAXPY

IDS = """
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(64)
fn ids(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
    let i = (id.z * groups.y + id.y) * groups.x * 64u + id.x;
    out[i] += i + 1u;
}
"""

LENGTH = """
@group(0) @binding(0) var<storage, read> data: array<u32>;
@group(0) @binding(1) var<storage, read_write> out: array<u32>;
@compute @workgroup_size(1) fn length() {
    out[0] = arrayLength(&data);
    out[1] = data[arrayLength(&data) - 1u];
}
"""


def counted(length, launched):
    return np.where(np.arange(length) < launched, np.arange(1, length + 1), 0)


@pytest.mark.without_debug
def test_threads_past_the_end_touch_nothing(device):
    y = device.array([2.0, 4, 6, 8, 10])
    device.kernel(SAXPY)(device.array([1.0, 2, 3, 4, 5]), y, 1, groups=1)
    assert y.numpy().tolist() == [3, 6, 9, 12, 15]


def test_each_launch_keeps_its_own_value(device):
    saxpy, x, y = device.kernel(SAXPY), device.array([1.0]), device.zeros(1)
    for a in range(5000):
        saxpy(x, y, a, threads=1)
    assert y.numpy()[0] == sum(range(5000))


def test_a_buffer_for_a_uniform_is_read_when_the_launch_runs(device):
    saxpy, one, a, y = device.kernel(SAXPY), device.array([1.0]), device.zeros(1), device.zeros(1)
    saxpy(one, a, 7, threads=1)
    saxpy(one, y, a, threads=1)
    assert y.numpy()[0] == 7


@pytest.mark.parametrize(
    ("grid", "launched"),
    [
        ({"threads": 65}, 128),
        ({"threads": (100, 3)}, 384),
        ({"groups": (2, 3, 2)}, 768),
        ({"groups": [np.int64(1)]}, 64),
        ({"groups": np.array([1, 2])}, 128),
        ({"threads": 0}, 0),
        ({"groups": (4, 0)}, 0),
        ({"threads": 4_194_241}, 65_536 * 64),
        ({"groups": (1, 65_537)}, 65_537 * 64),
        ({"groups": (1, 1, 65_537)}, 65_537 * 64),
    ],
)
def test_whole_groups_run_once_each(device, grid, launched):
    out = device.zeros(launched + 100, np.uint32)
    assert device.kernel(IDS)(out, **grid).wait() is None
    assert np.array_equal(out.numpy(), counted(len(out), launched))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "exactly one"),
        ({"threads": 1, "groups": 1}, "exactly one"),
        ({"threads": -1}, "negative"),
        ({"threads": 1.5}, "must be an int"),
        ({"threads": (1, 1, 1, 1)}, "up to three"),
        ({"threads": 2**32 + 1}, "limit"),
        ({"groups": 2**70}, "limit"),
        ({"threads": 64, "group_size": 64}, "Leave group_size out"),
    ],
)
def test_a_bad_grid_is_refused(device, grid, message):
    with pytest.raises(kl.ArgumentError, match=message):
        device.kernel(IDS)(device.zeros(1, np.uint32), **grid)


@pytest.mark.parametrize("counts", [(3, 2, 1), (0, 1, 1)])
def test_groups_may_be_read_on_the_device(device, counts):
    groups, out = device.zeros(4, np.uint32)[1:], device.zeros(500, np.uint32)
    groups.write(device.array(counts, np.uint32))
    device.kernel(IDS)(out, groups=groups)
    assert np.array_equal(out.numpy(), counted(500, 64 * np.prod(counts)))


def test_a_launch_may_write_its_own_counts(device):
    out = device.array(np.uint32([2, 1, 1, *[0] * 197]))
    expected = out.numpy() + counted(200, 128)
    device.kernel(IDS)(out, groups=out[:3])
    assert np.array_equal(out.numpy(), expected)


def test_indirect_counts_are_three_uint32(device):
    with pytest.raises(kl.ArgumentError, match="three uint32"):
        device.kernel(IDS)(device.zeros(1, np.uint32), groups=device.array([1, 1, 1]))


@pytest.mark.without_debug
def test_an_empty_buffer_has_length_0(device):
    for empty in (device.zeros(0, np.uint32), device.array(np.uint32([5, 6]))[1:1], []):
        out = device.array(np.uint32([9, 9]))
        device.kernel(LENGTH)(empty, out, threads=1)
        assert out.numpy().tolist() == [0, 0]


@pytest.mark.parametrize("size", [300 << 20, (2 << 30) + 64, (4 << 30) + 64])
def test_a_large_buffer_works_or_the_limit_is_named(device, size):
    out = device.zeros(2, np.uint32)

    def launch():
        data = device.empty(size // 4, np.uint32)
        data[-1:].write([42])
        device.kernel(LENGTH)(data, out, threads=1)

    if size <= min(device.limits["max_storage_binding_size"], device.limits["max_buffer_size"]):
        launch()
        assert out.numpy().tolist() == [size // 4, 42]
    else:
        assert device.backend == "vulkan"
        with pytest.raises(
            (kl.ArgumentError, kl.OutOfMemoryError), match=r"max_\w+_size|cannot allocate"
        ):
            launch()
    device.trim()


def test_queued_work_starts_without_a_further_call(device):
    y = device.shared(1)
    view = np.asarray(y)
    device.kernel(SAXPY)(device.array([1.0]), y, 3, threads=1)
    while view[0] != 3:  # The suite's timeout ends it otherwise.
        time.sleep(0.001)
    assert y.numpy()[0] == 3


def test_a_length_that_does_not_fit_32_bits_is_refused(device):
    if min(device.limits["max_storage_binding_size"], device.limits["memory_size"] // 2) < 2**33:
        pytest.skip("needs a binding of 8 GiB")
    kernel = device.kernel("""enable f16;
        @group(0) @binding(0) var<storage, read> x: array<f16>;
        @group(0) @binding(1) var<storage, read_write> length: u32;
        @compute @workgroup_size(1) fn main() { length = arrayLength(&x); }""")
    huge, length = device.empty(2**32, np.float16), np.zeros(1, np.uint32)
    kernel(huge[:-1], length, threads=1)
    assert length[0] == 2**32 - 1
    with pytest.raises(kl.ArgumentError, match="asks for its length"):
        kernel(huge, length, threads=1)
    del huge
    device.trim()

"""kernlet.compat.wgpu against NumPy."""

import ctypes

import numpy as np
import pytest

from kernlet.compat.wgpu import compute_with_buffers

SHADER = """
override gain: i32 = 1;
@group(0) @binding(0) var<storage, read> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> y: array<i32>;
@group(0) @binding(3) var<storage, read_write> threads: array<atomic<u32>>;
@compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.y == 0 && id.x < arrayLength(&y) { y[id.x] += gain * x[id.x]; }
    atomicAdd(&threads[0], 1u);
}
"""
X = np.arange(6, dtype=np.int32)


@pytest.fixture(autouse=True)
def default_device(device, monkeypatch):
    monkeypatch.setenv("KERNLET_DEVICE", device.id)


def test_each_way_to_describe_an_output():
    for output, kind, expected in [
        ((6, "i"), memoryview, X.tolist()),
        ("2x3xi", memoryview, [[0, 1, 0], [0, 0, 0]]),
        (24, memoryview, list(X.tobytes())),
        (ctypes.c_int32 * 6, ctypes.Array, X.tolist()),
    ]:
        y = compute_with_buffers({0: X}, {1: output, 3: 4}, SHADER)[1]
        assert isinstance(y, kind) and np.asarray(y).tolist() == expected


def test_inputs_are_bytes_and_may_also_be_outputs():
    inputs = {0: X.tobytes() + b"odd", 1: (ctypes.c_int32 * 6)(*[10] * 6), 7: b"unused"}
    result = compute_with_buffers(
        inputs, {1: (6, "i"), 3: (1, "I")}, SHADER, {"gain": -2}, (5, 3, 1)
    )
    assert (result[1].tolist(), result[3].tolist()) == ([10, 8, 6, 4, 2, 10], [15])


def test_bad_calls_raise_what_wgpu_raises():
    for inputs, outputs, n, kind, message in [
        ([X], {1: 24}, None, TypeError, "must be a dict"),
        ({0: [1]}, {1: 24}, None, TypeError, "input 0 is a list"),
        ({0: X}, {}, None, TypeError, "at least one output"),
        ({0: X}, {1: (6, "d")}, None, ValueError, "one of the formats"),
        ({0: X}, {1: (0, "i")}, None, ValueError, "positive lengths"),
        ({0: X}, {1: 24}, (1, 0, 1), ValueError, "n must be"),
        ({0: X, 1: X}, {1: 8}, None, ValueError, "24 bytes as an input"),
        ({0: X}, {1: 24}, None, ValueError, "'threads' .* nothing is bound there"),
    ]:
        with pytest.raises(kind, match=message):
            compute_with_buffers(inputs, outputs, SHADER, n=n)

"""Indexing, buffers as numbers, copies on the device, and complex numbers."""

import operator

import numpy as np
import pytest

import kernlet as kl
from helpers import needs

HOST = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
KEYS = [
    0,
    -1,
    np.int64(1),
    (1, 2),
    (1, -1, 3),
    (0, slice(1, 3)),
    (slice(1, 2), slice(None)),
    ...,
    (),
]


def same(buffer, expected):
    np.testing.assert_array_equal(buffer.numpy(), np.asarray(expected), strict=True)


def test_indexing_gives_what_numpy_gives(device):
    x = device.array(HOST)
    assert (x.size, x.ndim, x[1, 2, 3].item(), x[0, 0, 1:2].item()) == (24, 3, 23.0, 1.0)
    for key in KEYS:
        same(x[key], HOST[key])
    assert [[float(number) for number in row] for row in x[1]] == HOST[1].tolist()
    for key in (2, -3, (0, 3), 2**70):
        with pytest.raises(IndexError, match="does not fit"):
            x[key]
    for key in ((slice(None), 0), (0, 0, 0, 0), None, True, 1.0, np.array([0, 1])):
        with pytest.raises(kl.ArgumentError):
            x[key]
    with pytest.raises(kl.ArgumentError, match="24 elements"):
        x.item()


def test_assignment_broadcasts_as_in_numpy(device):
    for key in KEYS:
        shape = HOST[key].shape
        for value in (7, -HOST[key], np.ones((1, *shape), np.int32), np.full(shape[-1:], 0.5)):
            expected = HOST.copy()
            expected[key] = np.reshape(value, shape) if np.ndim(value) > len(shape) else value
            for given in (value, device.array(np.asarray(value, np.float32))):
                x = device.array(HOST)
                x[key] = given
                same(x, expected)
    x = device.array(HOST)
    x[:] = np.arange(3).reshape(3, 1)
    x[1] = device.array([1, 2, 3, 4])
    same(x, np.array([[[0] * 4, [1] * 4, [2] * 4], [[1, 2, 3, 4]] * 3], np.float32))


def test_a_bad_assignment_writes_nothing(device):
    x = device.array(HOST)
    for value in (np.ones(3), device.zeros((4, 3)), device.zeros((3, 1)), "a", np.ones((2, 3, 4))):
        with pytest.raises(kl.ArgumentError):
            x[0] = value
    same(x, HOST)


def test_a_buffer_of_no_axes_acts_as_its_number(device):
    total = kl.ops.sum(device.array([1.0, 1.5]))
    assert (float(total), int(total), bool(total), bool(device.zeros(()))) == (2.5, 2, True, False)
    assert f"{total} {total:.3f} {device.array(255):x}" == "2.5 2.500 ff"
    for compare in (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge):
        for other in (2, 2.5, np.float32(3), device.array(2.5)):
            assert compare(total, other) is compare(2.5, float(other))
        assert compare(3, total) is compare(3, 2.5)


def test_any_other_buffer_is_no_number(device):
    x = device.zeros(1)
    for use in (float, int, "{:.1f}".format, lambda x: x == 0, lambda x: x != 0, lambda x: x < 1.0):
        with pytest.raises(kl.ArgumentError, match="not one number"):
            use(x)
    assert x in {x} and x in [None, device.zeros(1), x] and f"{x}" == str(x)


def test_all_device_copies_can_be_recorded(device):
    x, total = device.zeros((2, 3, 4)), device.zeros(5)
    image = device.texture(shape=(2, 3, 4), format="rgba32float")
    back = device.zeros(25)[1:]
    with device.record() as graph:
        total.fill(2)
        total[1:3] = 0
        total[4] = x[1, 2, 3]
        copies = [x.copy(), device.array(x)]
        halves = x.astype(np.float16)
        image.write(x)
        back.write(image)
    same(total, np.zeros(5, np.float32))
    for host in (HOST, -HOST):
        x.write(host)
        total.write([9] * 5)
        graph()
        same(total, np.array([2, 0, 0, 2, host[1, 2, 3]], np.float32))
        same(halves, host.astype(np.float16))
        for copy in (*copies, image, back.reshape(2, 3, 4)):
            same(copy, host)


def test_copies_between_buffers_and_a_mip_level(device):
    image = device.texture(shape=(4, 6, 4), format="rgba8unorm", mip_levels=2)
    host = np.arange(25, dtype=np.uint8)
    image.write(device.array(host)[1:], level=1)
    back = device.zeros((2, 3, 4), np.uint8)
    back.write(image, level=1)
    same(back, host[1:].reshape(2, 3, 4))
    assert not image.numpy().any()
    for wrong in (back, device.zeros((6, 4, 4), np.uint8), device.zeros((4, 6, 4), np.int8)):
        with pytest.raises(kl.ArgumentError, match=r"uint8 of shape \(4, 6, 4\), but the buffer"):
            wrong.write(image)


@pytest.mark.parametrize(("dtype", "part"), [(np.complex64, "f32"), (np.complex128, "f64")])
def test_complex_numbers_bind_to_vectors_of_two(device, dtype, part):
    needs(device, *{part} - {"f32"})
    square = device.kernel(f"""
        @group(0) @binding(0) var<storage, read_write> z: array<vec2<{part}>>;
        @compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let v = z[id.x];
            z[id.x] = vec2(v.x * v.x - v.y * v.y, 2 * v.x * v.y);
        }}""")
    host = np.array([1 + 2j, -3j, 0.5], dtype)
    z = device.array(host)
    square(z, threads=3)
    same(z, host**2)
    with pytest.raises(kl.ArgumentError, match="holds complex"):
        square(device.zeros(2, np.complex128 if part == "f32" else np.complex64), threads=1)

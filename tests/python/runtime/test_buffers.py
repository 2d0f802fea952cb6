"""Host data goes up and comes down with its values, or is refused."""

import ctypes
import gc

import ml_dtypes
import numpy as np
import pytest

import kernlet as kl
from helpers import SAXPY

GRID = np.arange(24, dtype=np.float32).reshape(4, 6)
RECORD = np.dtype(
    {"names": ["pos", "id"], "formats": [("f4", 3), "u4"], "offsets": [0, 16], "itemsize": 32}
)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("dtype", [*"?bhilqBHILQefdgFDG", ml_dtypes.bfloat16])
def test_every_number_type_keeps_odd_lengths(device, dtype):
    for length in (0, 1, 3, 5):
        data = np.arange(length).astype(dtype)
        buffer = device.array(data)
        assert (buffer.shape, buffer.dtype, buffer.nbytes) == (data.shape, data.dtype, data.nbytes)
        assert_same(buffer.numpy(), data)


@pytest.mark.parametrize(
    "data",
    [
        GRID.T,
        GRID[::2, 1::3],
        GRID[::-1, ::-1],
        np.broadcast_to(GRID[0], (5, 6)),
        GRID.astype(">f4"),
        np.frombuffer(GRID.tobytes(), np.float32),
        np.frombuffer(b"\0" + GRID.tobytes(), np.float32, offset=1),
        np.array(2.5, np.float32),
    ],
    ids=[
        "transposed",
        "stepped",
        "reversed",
        "broadcast",
        "big-endian",
        "read-only",
        "unaligned",
        "0-d",
    ],
)
def test_arrays_arrive_in_logical_order(device, data):
    expected = data.astype(np.float32)
    assert_same(device.array(data).numpy(), expected)
    buffer = device.empty(data.shape)
    buffer.write(data)
    assert_same(buffer.numpy(), expected)


def test_big_endian_fields_keep_their_values(device):
    data = np.array([([1, 2], 3)], [("pair", ">i4", 2), ("count", "<u2")])
    assert device.array(data).numpy()["pair"].tolist() == [[1, 2]]


def test_python_numbers_become_32_bit(device):
    assert_same(device.array([[1.5, 2]]).numpy(), np.float32([[1.5, 2]]))
    assert_same(device.array(range(3)).numpy(), np.int32([0, 1, 2]))
    assert_same(device.array([True]).numpy(), np.array([True]))
    assert_same(device.array([np.ones(2)]).numpy(), np.ones((1, 2)))
    assert_same(device.array(b"abcde").numpy(), np.frombuffer(b"abcde", np.uint8))
    assert device.array([1, 2**64 - 1], np.uint64).numpy().tolist() == [1, 2**64 - 1]


@pytest.mark.parametrize(
    ("data", "dtype"),
    [
        ([2**31], None),
        ([2**70], None),
        ([1e39], None),
        ([2.5], np.uint32),
        ([-1], np.uint32),
        (np.int64([256]), np.uint8),
        ([np.nan], np.int32),
        ([70000.0], np.float16),
        ([1j], np.float32),
        (["text"], None),
        ([[1], [1, 2]], None),
        (None, None),
        (np.ma.masked_equal([1, 2], 2), None),
        (np.zeros((1,) * 9), None),
    ],
)
def test_data_that_would_change_is_refused(device, data, dtype):
    with pytest.raises(kl.ArgumentError):
        device.array(data, dtype)


@pytest.mark.parametrize("shape", [-1, (2, -3), 2.5, "3", None])
def test_a_bad_shape_is_refused(device, shape):
    with pytest.raises(kl.ArgumentError):
        device.zeros(shape)


@pytest.mark.parametrize(
    "data",
    [
        {"id": [7, 8], "pos": [[1, 2, 3], [4, 5, 6]]},
        [{"pos": (1, 2, 3), "id": 7}, {"id": 8, "pos": (4, 5, 6)}],
        [((1, 2, 3), 7), ((4, 5, 6), 8)],
        np.array([(7, (1, 2, 3)), (8, (4, 5, 6))], [("id", "i8"), ("pos", "f8", 3)]),
    ],
    ids=["columns", "dicts", "tuples", "another order"],
)
def test_a_structured_dtype_is_filled_by_name(device, data):
    assert_same(
        device.array(data, RECORD).numpy(), np.array([((1, 2, 3), 7), ((4, 5, 6), 8)], RECORD)
    )


def test_a_missing_or_unknown_field_is_named(device):
    with pytest.raises(kl.ArgumentError, match="lacks the field 'id'.*unknown field 'di'"):
        device.array({"pos": [1, 2, 3], "di": 1}, RECORD)


def test_recycled_memory_is_zeroed(device):
    for length in (5, 100_001):
        device.array(np.full(length, 255, np.uint8))
        assert not device.zeros(length, np.uint8).numpy().any()
        np.asarray(device.shared(length, np.uint8))[:] = 255
        assert not np.asarray(device.shared(length, np.uint8)).any()


def test_views_share_memory(device):
    buffer, expected = device.array(GRID), GRID.copy()
    buffer[1:-1].reshape(-1)[5:8].write([-1, -2, -3])
    expected[1:-1].reshape(-1)[5:8] = [-1, -2, -3]
    assert_same(buffer.numpy(), expected)
    assert_same(
        buffer.reshape(2, -1).view(np.uint16)[1:].numpy(),
        expected.reshape(2, -1).view(np.uint16)[1:],
    )
    assert (len(buffer), buffer[3:100].shape, buffer[3:1].shape) == (4, (1, 6), (0, 6))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda b: b[::2],
        lambda b: b[[0]],
        lambda b: b.reshape(5),
        lambda b: b.reshape(-1, 5),
        lambda b: b.view("V16"),
        lambda b: b.write(GRID[:3]),
        lambda b: b.write(b.view(np.int32)),
        lambda b: b.write(b[:2]),
        lambda b: b.numpy(out=np.empty((4, 6))),
        lambda b: b.numpy(out=np.broadcast_to(np.float32(0), (4, 6))),
        lambda b: np.asarray(b, copy=False),
    ],
)
def test_misuse_is_refused_and_loses_nothing(device, misuse):
    buffer = device.array(GRID)
    with pytest.raises(kl.ArgumentError):
        misuse(buffer)
    assert_same(buffer.numpy(), GRID)


def test_numpy_fills_any_out_array(device):
    for out in (np.empty((4, 6), np.float32), np.empty((6, 4), np.float32).T):
        assert device.array(GRID).numpy(out=out) is out
        assert_same(out, GRID)


def test_overlapping_copies_act_as_in_numpy(device):
    expected = np.arange(1001, dtype=np.int16)
    buffer = device.array(expected)
    buffer[1:].write(buffer[:-1])
    expected[1:] = expected[:-1].copy()
    assert_same(buffer.numpy(), expected)


@pytest.mark.parametrize("size", [(1 << 20) + 1, (70 << 20) + 3])
def test_large_transfers_keep_every_byte(device, size):
    data = np.frombuffer(np.random.default_rng(1).bytes(size), np.uint8)
    buffer = device.zeros(size + 2, np.uint8)
    buffer[1:-1].write(data)
    first = buffer.numpy()
    buffer.write(np.zeros(size + 2, np.uint8))
    assert not buffer.numpy().any()
    assert np.array_equal(first, np.pad(data, 1))


def test_writes_and_reads_keep_queue_order(device):
    saxpy, x, y = device.kernel(SAXPY), device.zeros(3), device.zeros(3)
    host, reads = np.zeros(3, np.float32), []
    for step in range(1, 200):
        host[:] = step
        x.write(host)
        saxpy(x, y, 1, threads=3)
        reads.append(y.read())
    assert [read.wait()[0] for read in reads] == np.cumsum(range(1, 200)).tolist()


def test_shared_memory_is_live_and_outlives_its_buffer(device):
    x, y = device.shared(3), device.shared(3)
    np.asarray(x)[:] = [1, 2, 3]
    view = np.asarray(y)
    device.kernel(SAXPY)(x, y, 2, threads=3).wait()
    del x, y
    gc.collect()
    device.trim()
    device.shared(3)
    assert view.tolist() == [2, 4, 6]


@pytest.mark.parametrize("offset", [0, 1, 4, 60, 4092])
@pytest.mark.without_debug
def test_wrap_works_at_any_address_and_writes_nothing_beside(device, offset):
    memory = np.full(3 * 4096, 0xAB, np.uint8)
    start = -memory.ctypes.data % 4096 + offset
    inside = memory[start : start + 8].view(np.float32)
    inside[:] = [10, 20]
    expected = memory.copy()
    expected[start : start + 8] = np.float32([14, 28]).view(np.uint8)
    wrapped, saxpy, x = device.wrap(inside), device.kernel(SAXPY), device.array([1.0, 2.0])
    for _ in range(2):
        saxpy(x, wrapped, 2, threads=64)
    device.wait()
    assert_same(memory, expected)
    assert np.shares_memory(np.asarray(wrapped), inside)


def test_buffers_over_the_same_memory_keep_queue_order(device):
    saxpy, ones = device.kernel(SAXPY), device.array(np.ones(1 << 16, np.float32))
    shared, host = device.shared(len(ones)), np.zeros(len(ones), np.float32)
    for first, second in (
        (shared, device.wrap(np.asarray(shared))),
        (device.wrap(host), device.wrap(host)),
    ):
        for step in range(1, 20):
            saxpy(ones, first, 1, threads=len(ones))
            saxpy(ones, second, 10, threads=len(ones))
            assert (first.numpy() == 11 * step).all()
        saxpy(ones, first, 1, threads=len(ones))
        second.write(np.zeros(len(ones), np.float32))
        assert not first.numpy().any()


def test_wrap_keeps_its_memory_alive(device):
    wrapped = device.wrap((ctypes.c_float * 2)(1, 2))
    gc.collect()
    device.kernel(SAXPY)(device.array([1.0, 1.0]), wrapped, 1, threads=2)
    assert wrapped.numpy().tolist() == [2, 3]


@pytest.mark.parametrize("memory", [GRID.T, b"12345678", [1.0]])
def test_wrap_refuses_what_it_would_have_to_copy(device, memory):
    with pytest.raises(kl.ArgumentError, match=r"array\(\)"):
        device.wrap(memory)


def test_memory_is_counted_and_given_back(device):
    gc.collect()
    device.trim()
    before, size = device.memory(), 80 << 20
    buffer = device.zeros(size, np.uint8)
    assert device.memory().in_use >= before.in_use + size
    del buffer
    assert device.memory().in_use == before.in_use
    assert device.memory().cached >= size
    device.trim()
    assert device.memory().cached <= before.cached

"""Reductions along axes, and the wider and narrower dtypes, against NumPy."""

import itertools

import numpy as np
import pytest
from ml_dtypes import bfloat16

import kernlet as kl
from helpers import needs

NAMES = ["sum", "min", "max", "argmin", "argmax"]
FLOATS = [np.float32, np.float16, bfloat16, np.float64]
INTEGERS = [np.int32, np.uint32, np.int64, np.uint64]
# Short and long rows, narrow and wide columns, whole and broken fours, one and several steps.
SHAPES = [(), (1,), (1, 1), (5, 1, 3), (3, 68), (67, 33), (2, 601, 36), (3, 20_001), (20_004, 3)]


def numbers(shape, dtype):
    """With many ties. Floats are small whole numbers, so that every order of summing is exact."""
    rng = np.random.default_rng(0)
    if dtype in FLOATS:
        return np.asarray(rng.integers(-20, 21, shape)).astype(dtype)
    limits = np.iinfo(dtype)
    return np.asarray(rng.choice(rng.integers(limits.min, limits.max, 50, dtype), shape))


def expected(name, host, axis, **options):
    wide = host.astype(np.float32) if host.itemsize == 2 else host
    with np.errstate(all="ignore"):
        result = np.asarray(getattr(np, name)(wide, axis, **options))
        return result.astype(np.uint32 if name.startswith("arg") else host.dtype)


def same(buffer, wanted, note=""):
    assert (buffer.dtype, buffer.shape) == (wanted.dtype, wanted.shape), note
    wide = np.float32 if wanted.itemsize == 2 else wanted.dtype
    np.testing.assert_array_equal(buffer.numpy().astype(wide), wanted.astype(wide), str(note))


def check(x, host, axes=None, names=NAMES):
    for name, axis in itertools.product(names, axes or [None, *range(host.ndim)]):
        same(getattr(kl.ops, name)(x, axis), expected(name, host, axis), (name, host.shape, axis))


def needs_for(device, dtype):
    if np.dtype(dtype).itemsize == 8:
        needs(device, "i64", "f64")


@pytest.mark.parametrize("dtype", FLOATS + INTEGERS)
def test_every_axis(device, dtype):
    needs_for(device, dtype)
    for shape in SHAPES:
        host = numbers(shape, dtype)
        check(device.array(host), host)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_first_nan_wins_and_zeros_tie(device, dtype):
    needs_for(device, dtype)
    rng = np.random.default_rng(1)
    for shape in [(36, 4), (600, 37), (2, 20_004)]:
        for values in ([0.0, -0.0], [np.inf], [-np.inf], [1, np.inf, -np.inf, np.nan, -np.nan]):
            host = np.full(shape, values[0], dtype)
            host.flat[rng.integers(0, host.size, 20)] = rng.choice(values, 20)
            check(device.array(host), host)


def test_sixteen_bit_floats_are_added_as_float32(device):
    for dtype in (np.float16, bfloat16):
        host = np.ones((2, 3, 2001), dtype)
        x = device.array(host)
        check(x, host, [None, (0, 2)], ["sum"])
        same(kl.ops.cumsum(x), expected("cumsum", host, None))
    tiny = np.array([6e-8, 1.2e-7, 0], np.float16)
    check(device.array(tiny), tiny)


@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint64])
def test_cumsum_of_64_bits(device, dtype):
    needs_for(device, dtype)
    for length in (1, 1025, 70_001):
        host = numbers(length, dtype)
        host += 2**-30 if dtype == np.float64 else 0
        same(kl.ops.cumsum(device.array(host)), host.cumsum())


def test_float64_keeps_its_low_bits(device):
    needs_for(device, np.float64)
    host = 1 + numbers((3, 70), np.float64) * 2**-44
    check(device.array(host), host)


def test_several_axes_negative_axes_and_keepdims(device):
    host = numbers((3, 4, 1, 5, 2), np.int32)
    x = device.array(host)
    subsets = [axes for n in range(6) for axes in itertools.combinations(range(5), n)]
    check(x, host, [*subsets, (-1, 0)], ["sum", "max"])
    for name, axis in itertools.product(NAMES, [None, 1, -2]):
        result = getattr(kl.ops, name)(x, axis=axis, keepdims=True)
        same(result, expected(name, host, axis, keepdims=True))


@pytest.mark.parametrize("shape", [(0,), (0, 0), (0, 3), (3, 0), (2, 0, 3)], ids=str)
def test_empty_axes(device, shape):
    host, x = np.zeros(shape, np.float32), device.empty(shape)
    for name, axis in itertools.product(NAMES, [None, *range(len(shape))]):
        try:
            wanted = expected(name, host, axis)
        except ValueError:
            with pytest.raises(kl.ArgumentError, match="has no m(in|ax)imum"):
                getattr(kl.ops, name)(x, axis)
        else:
            same(getattr(kl.ops, name)(x, axis), wanted)


@pytest.mark.parametrize("dtype", [np.uint32, np.float16])
def test_views_that_start_anywhere(device, dtype):
    host = numbers(1 + 12 * 8, dtype)
    check(device.array(host)[1:].reshape(12, 8), host[1:].reshape(12, 8))


@pytest.mark.parametrize("name", NAMES)
def test_out_may_be_part_of_the_input(device, name):
    host = numbers((600, 36), np.uint32)
    x = device.array(host)
    out = x[1]
    assert getattr(kl.ops, name)(x, 0, out=out) is out
    host[1] = expected(name, host, 0)
    same(x, host)


def test_a_graph_fills_out_at_each_replay(device):
    x, best, total = device.zeros((5, 7)), device.empty(5, np.uint32), device.empty(())
    with device.record() as graph:
        kl.ops.argmax(x, 1, out=best)
        kl.ops.sum(x, out=total)
    for host in numbers((2, 5, 7), np.float32):
        x.write(host)
        graph()
        same(best, expected("argmax", host, 1))
        assert total == host.sum()


def test_arrays_longer_than_a_binding(device):
    window = device.limits["max_storage_binding_size"] // 4
    if window > 2**25:
        pytest.skip("its bindings are too long to pass in a test")
    host = np.zeros(window + 4096, np.uint32)
    host[12_345::100_003] = np.arange(1, 337)[: len(host[12_345::100_003])]
    host[-3] = 1000
    x = device.array(host)
    for shape, axis in [((-1,), 0), ((-1, 4096), 0), ((-1, 4096), 1), ((2, -1), 0)]:
        check(x.reshape(shape), host.reshape(shape), [axis], ["argmax"])

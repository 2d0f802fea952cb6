"""Buffer.fill and Buffer.astype against NumPy."""

import itertools
import warnings

import numpy as np
import pytest
from ml_dtypes import bfloat16

import kernlet as kl
from helpers import needs

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float16, bfloat16, np.float32, np.float64]
DTYPES = [np.bool_, *INTEGERS, *FLOATS, np.complex64, np.complex128]
RECORD = np.dtype([("at", np.float32, 3), ("flag", np.uint8)])


def convert(host, dtype):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return host.astype(dtype)


def samples(dtype):
    """Any bits, ties of each float type's rounding, and the ends of each one's range."""
    rng = np.random.default_rng(0)
    if dtype == np.bool_:
        return rng.random(7) < 0.5
    if dtype in INTEGERS:
        bits = rng.integers(0, 2**64, 1000, np.uint64) >> rng.integers(0, 64, 1000, np.uint64)
        ends = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 0], dtype)
        return np.concatenate([bits.astype(dtype), (-bits).astype(dtype), ends])
    ties = [1 + odd * 2.0**-bits for odd in (1, 3) for bits in (8, 11, 24)]
    ends = [0, np.inf, np.nan, 65519, 65520, 2.0**-25, 1.5 * 2.0**-24, 2.0**-150, 3.4028236e38]
    spread = rng.standard_normal(1000) * 2.0 ** rng.integers(-30, 66, 1000)
    reals = convert(np.concatenate([ties, ends, np.negative(ties + ends), spread]), dtype)
    if np.dtype(dtype).kind == "c":
        reals.imag = np.roll(reals.real, 1)
        return reals
    return np.concatenate([reals, np.frombuffer(rng.bytes(1001 * reals.itemsize), dtype)])


def check_conversion(device, host, dtype):
    if dtype in INTEGERS and host.dtype.kind not in "biu":
        # NumPy leaves a float outside the integers' range to the processor.
        wide, limits = convert(host, np.float64), np.iinfo(dtype)
        host = host[((wide > limits.min - 1) | (wide == limits.min)) & (wide < limits.max + 1)]
    result, wanted = device.array(host).astype(dtype).numpy(), convert(host, dtype)
    assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
    if wanted.dtype.kind not in "biu":
        result, wanted = (convert(a, np.complex128).view(np.float64) for a in (result, wanted))
        numbers = ~np.isnan(wanted)
        np.testing.assert_array_equal(np.signbit(result[numbers]), np.signbit(wanted[numbers]))
    np.testing.assert_array_equal(result, wanted, f"{host.dtype} to {np.dtype(dtype)}")


def test_astype_between_all_number_types(device):
    needs(device, "i64")
    for source, target in itertools.product(DTYPES, DTYPES):
        # Older versions of ml_dtypes round twice on the way, through float32.
        host = samples(source)
        if target == bfloat16 and host.itemsize >= 4:
            host = host[convert(convert(host, np.float32), source) == host]
        check_conversion(device, host, target)


@pytest.mark.parametrize(
    ("source", "target"), [(np.float32, np.float16), (np.uint8, np.float32), (np.float64, np.int32)]
)
def test_astype_of_arrays_long_enough_for_a_kernel_of_their_own(device, source, target):
    needs(device, "i64")
    check_conversion(device, np.resize(samples(source), 600_001), target)


def test_astype_keeps_the_shape_and_always_copies(device):
    for shape in [(), (0, 3), (2, 3)]:
        x = device.array(np.full(shape, 3, np.int16))
        for dtype in (np.int16, np.float32):
            result = x.astype(dtype)
            np.testing.assert_array_equal(result.numpy(), np.full(shape, 3, dtype), strict=True)
            result.fill(0)
            assert (x.numpy() == 3).all()
    with pytest.raises(kl.ArgumentError, match="no device converts"):
        device.zeros(1, RECORD).astype(np.float32)


@pytest.mark.parametrize("dtype", [*DTYPES, RECORD], ids=lambda dtype: np.dtype(dtype).name)
def test_fill_sets_a_view_and_nothing_beside_it(device, dtype):
    value = {np.bool_: True, np.complex64: 2.5, np.complex128: 1 - 2j, RECORD: ((1, 2, 3), 4)}.get(
        dtype, 77
    )
    for begin, end in [(0, 0), (0, 1), (1, 4), (3, 4998), (0, 5001)]:
        host = np.ones(5001, dtype)
        x = device.array(host)
        x[begin:end].fill(value)
        host[begin:end] = value
        assert x.numpy().tobytes() == host.tobytes()
    x.fill(0)
    assert not any(x.numpy().tobytes())


def test_fill_refuses_what_the_dtype_cannot_hold(device):
    x = device.array(np.ones(4, np.uint8))
    for value in (256, -1, 2.5, "3", None, [1, 2], 1j):
        with pytest.raises(kl.ArgumentError):
            x.fill(value)
    assert x.numpy().tolist() == [1] * 4

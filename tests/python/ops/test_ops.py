"""kl.ops against NumPy."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernlet as kl
from helpers import ROOT, needs, needs_simd_groups

DTYPES = [np.float32, np.int32, np.uint32]
# Around the sizes of a SIMD group, a group and each kind of tile.
LENGTHS = [1, 2, 3, 31, 257, 4095, 4096, 4097, 8193, 70_001]
SPECIALS = np.array(
    [0, 1 << 31, 1, 0x80000001, 0x7F800000, 0xFF800000, 0x7FC00000, 0xFFC00000, 0x7F800001,
     0x7FFFFFFF, 0xFFFFFFFF, 0x7F7FFFFF, 0xFF7FFFFF, 0x3F800000],
    np.uint32,
)  # fmt: skip


def random_numbers(length, dtype):
    """Floats are small whole numbers, so that every order of summing them is exact."""
    rng = np.random.default_rng(length)
    if dtype == np.float32:
        return rng.integers(-100, 101, length).astype(dtype)
    return rng.integers(0, 2**32, length, np.uint32).view(dtype)


def same(buffer, expected):
    np.testing.assert_array_equal(buffer.numpy(), np.asarray(expected), strict=True)


def same_bits(buffer, expected):
    assert buffer.dtype == expected.dtype
    same(buffer.view(np.uint32), expected.view(np.uint32))


def check_sums_and_extremes(x, host):
    same(kl.ops.sum(x), host.sum(dtype=host.dtype))
    same(kl.ops.min(x), host.min())
    same(kl.ops.max(x), host.max())
    same(kl.ops.cumsum(x), host.cumsum(dtype=host.dtype))


def check_sorting(x, host):
    order = np.argsort(host, axis=None, kind="stable")
    same(kl.ops.argsort(x), order.astype(np.uint32))
    same_bits(kl.ops.sort(x), host.ravel()[order])


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_length(device, dtype):
    for length in LENGTHS:
        host = random_numbers(length, dtype)
        x = device.array(host)
        check_sums_and_extremes(x, host)
        check_sorting(x, host)
        same(x, host)


def test_input_is_flattened_and_may_be_any_view(device):
    host = random_numbers(3 * 5 * 701, np.int32).reshape(3, 5, 701)
    x = device.array(host)
    for view, expected in [
        (x, host),
        (x[1:2], host[1:2]),
        (device.array(7), np.array(7, np.int32)),
    ]:
        check_sums_and_extremes(view, expected)
        check_sorting(view, expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_empty_input(device, dtype):
    x = device.empty((0, 3), dtype)
    same(kl.ops.sum(x), dtype(0))
    same(kl.ops.cumsum(x), np.empty(0, dtype))
    same(kl.ops.sort(x), np.empty(0, dtype))
    same(kl.ops.argsort(x), np.empty(0, np.uint32))
    for operation in (kl.ops.min, kl.ops.max):
        with pytest.raises(ValueError, match=r"shape \(0, 3\) has no m(in|ax)imum"):
            operation(x)


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorting_keeps_the_order_of_equal_numbers_zeros_and_nans(device, dtype):
    host = np.random.default_rng(1).choice(SPECIALS, 9001).view(dtype)
    check_sorting(device.array(host), host)


@pytest.mark.parametrize("special", [np.nan, -np.nan, np.inf, -np.inf])
def test_nan_and_infinity_spread_as_in_numpy(device, special):
    for position in (0, 5000, 20_000):
        host = random_numbers(20_001, np.float32)
        host[position] = special
        check_sums_and_extremes(device.array(host), host)


def test_extremes_of_one_sign_and_subnormals(device):
    for values in ([-3.0, -1.5], [2.0, 7.0], [1e-45, 3e-45], [np.inf], [-np.inf]):
        host = np.array(values, np.float32)
        same(kl.ops.min(device.array(host)), host.min())
        same(kl.ops.max(device.array(host)), host.max())


def test_negative_zero(device):
    host = np.full(20_001, -0.0, np.float32)
    x = device.array(host)
    same_bits(kl.ops.cumsum(x), np.cumsum(host))
    for name in ("sum", "min", "max"):
        same_bits(getattr(kl.ops, name)(x).reshape(1), getattr(np, name)(host, keepdims=True))


def test_float_sums_are_accurate_and_repeatable(device):
    host = np.random.default_rng(2).random(1_000_003, np.float32)
    x = device.array(host)
    exact = host.cumsum(dtype=np.float64)
    sums = kl.ops.cumsum(x).numpy()
    np.testing.assert_allclose(sums, exact, rtol=5e-6)
    np.testing.assert_allclose(kl.ops.sum(x).numpy(), exact[-1], rtol=1e-6)
    same_bits(kl.ops.cumsum(x), sums)


def test_arrays_of_three_levels_of_tiles_and_longer_than_software_vulkan_binds(device):
    host = np.arange(2**25 + 4099, dtype=np.uint32)
    host *= 2654435761
    check_sums_and_extremes(device.array(host), host)


def test_the_one_pass_scan_on_every_device(device):
    """cumsum uses this kernel on cuda only. 34 tiles reach the second level of its tree."""
    needs_simd_groups(device)
    needs(device, "atomic_i64")
    scan = device.kernel(
        ROOT / "src/ops/kernels/scan_one_pass.comp",
        defines={"IS_FLOAT": 0, "THREADS": 256, "ITEMS": 4},
        subgroup_size=32,
    )
    host = random_numbers(33 * 1024 + 7, np.uint32)
    x, sums = device.array(host), device.zeros(len(host), np.uint32)
    scan(x, sums, device.zeros(64, np.uint64), groups=34)
    same(sums, host.cumsum(dtype=np.uint32))


def test_a_graph_replays_on_new_data(device):
    x = device.zeros((150, 150))
    with device.record() as graph:
        total, sums, order = kl.ops.sum(x), kl.ops.cumsum(x), kl.ops.argsort(x)
        square = kl.ops.matmul(x, x)
    for seed in range(3):
        host = np.random.default_rng(seed).integers(-9, 10, x.shape).astype(np.float32)
        x.write(host)
        graph()
        same(total, host.sum())
        same(sums, host.cumsum())
        same(order, np.argsort(host, axis=None, kind="stable").astype(np.uint32))
        same(square, host @ host)


def test_threads_share_the_kernels(device):
    def work(length):
        host = random_numbers(length, np.uint32)
        check_sums_and_extremes(device.array(host), host)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(9000, 9008)))


@pytest.mark.parametrize("name", ["cumsum", "sort", "argsort"])
def test_out_is_filled_and_returned_and_may_overlap_the_input(device, name):
    host = random_numbers(9001, np.uint32)
    expected = getattr(np, name)(host[:9000]).astype(np.uint32)
    for place in (None, slice(0, 9000), slice(1, 9001)):
        x = device.array(host)
        out = x[place] if place else device.empty(9001, np.uint32)[1:]
        assert getattr(kl.ops, name)(x[:9000], out=out) is out
        same(out, expected)


@pytest.mark.parametrize("name", ["sum", "min", "argmax", "cumsum", "sort", "argsort"])
def test_a_wrong_out_is_refused_before_anything_is_written(device, name):
    x = device.array(np.ones(4, np.float32))
    right = getattr(kl.ops, name)(x)
    for shape, dtype in [((1, *right.shape), right.dtype), (right.shape, np.int32)]:
        out = device.array(np.full(shape, 7, dtype))
        with pytest.raises(kl.ArgumentError, match=f"{name}: the result is .* but 'out' is"):
            getattr(kl.ops, name)(x, out=out)
        same(out, np.full(shape, 7, dtype))


def test_profile_rows_carry_the_shapes(device):
    x = device.zeros((3, 5))
    with device.record() as graph:
        kl.ops.sort(x)
    with device.profile() as profile:
        kl.ops.sum(x, 1)
        graph()
        x.copy()
    names = {entry.name for entry in profile.entries}
    assert names == {"ops.sum (3, 5) axis 1", "ops.sort (3, 5)", "copy"}


def test_errors_say_what_to_change(device):
    x = device.zeros((2, 3))
    for call, message in [
        (lambda: kl.ops.sort(device.zeros(3, np.int64)), "sort: .* int64.\n.*float32, int32"),
        (lambda: kl.ops.sum(device.zeros(3, np.uint8)), r"sum: .* uint8.\n.*astype\(\)"),
        (lambda: kl.ops.sum(np.zeros(3)), r"sum takes buffers.*ndarray.\n.*dev\.array"),
        (lambda: kl.ops.sum(x, out=np.zeros(())), "'out' is a numpy.ndarray"),
        (lambda: kl.ops.sum(), r"'x' is missing.\nCall it as sum\(x, axis=None, "),
        (lambda: kl.ops.sum(x, 0, True), "3 positional arguments"),
        (lambda: kl.ops.sum(x, 0, axis=1), "'axis' is given twice"),
        (lambda: kl.ops.sum(x, 1.0), "axis must be an int"),
        (lambda: kl.ops.sum(x, keepdims="no"), "'keepdims' must be True or False"),
        (lambda: kl.ops.max(x, -3), r"\(2, 3\) has no axis -3.\nGive one from -2 to 1"),
        (lambda: kl.ops.max(x, (1, -1)), "names an axis twice"),
        (lambda: kl.ops.argmax(x, (0, 1)), "Give one axis"),
        (lambda: kl.ops.sort(x, axis=0), r"no argument 'axis'.\nCall it as sort\(x, \*, out"),
    ]:
        with pytest.raises(kl.ArgumentError, match=message):
            call()

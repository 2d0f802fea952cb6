"""kl.ops.matmul and kl.ops.dot against NumPy.

Inputs are small whole numbers, so that every order of summing them is exact.
"""

import itertools

import numpy as np
import pytest
from ml_dtypes import bfloat16

import kernlet as kl
from helpers import needs

FEATURES = {np.float32: [], np.float16: ["f16"], bfloat16: ["i16"], np.float64: ["f64"]}
OTHER_DTYPES = [np.float16, bfloat16, np.float64]
LAYOUTS = list(itertools.product([False, True], repeat=2))


def whole_numbers(shape, seed=0):
    return np.random.default_rng(seed).integers(-4, 5, shape, np.int8).astype(np.float32)


def same(buffer, expected):
    assert buffer.dtype == expected.dtype
    wide = np.float64 if expected.dtype == bfloat16 else expected.dtype
    np.testing.assert_array_equal(buffer.numpy().astype(wide), expected.astype(wide), strict=True)


def check(device, a, b, dtype=np.float32, layout=(False, False)):
    """Stores each operand transposed if `layout` says so, and asks for that to be undone."""
    operands = [
        device.array((x.swapaxes(-1, -2) if flip and x.ndim > 1 else x).astype(dtype, order="C"))
        for x, flip in zip([a, b], layout, strict=True)
    ]
    with np.errstate(invalid="ignore"):
        expected = np.asarray(a @ b).astype(dtype)
    out = device.array(np.full(expected.shape, 99, dtype))
    kl.ops.matmul(*operands, transpose_a=layout[0], transpose_b=layout[1], out=out)
    same(out, expected)


def check_shapes(device, left, right, *options):
    check(device, whole_numbers(left, 1), whole_numbers(right, 2), *options)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 1)),
        ((17, 9), (9, 33)),
        ((20, 12), (12, 36)),
        ((1127, 19), (19, 1129)),
        ((1130, 20), (20, 1128)),
        ((9, 70_001), (70_001, 10)),
        ((8, 8200), (8200, 12)),
        ((1001, 3), (3, 3)),
        ((37, 301), (301, 2)),
        ((301, 77), (77, 2)),
        ((300, 76), (76, 20)),
        ((3, 70_001), (70_001, 21)),
        ((1_100_003,), (1_100_003,)),
        ((771,), (771, 2051)),
        ((2051, 771), (771,)),
        ((3, 9, 11), (3, 11, 10)),
        ((2, 8, 4100), (2, 4100, 8)),
        ((2, 9, 4100), (2, 4100, 10)),
        ((9, 11), (3, 11, 10)),
        ((8, 0), (0, 8)),
        ((0,), (0,)),
        ((7,), (7,)),
        ((7,), (2, 7, 3)),
        ((301,), (2, 301, 33)),
        ((2, 5, 7), (7,)),
        ((3, 5, 7), (3, 7, 2)),
        ((2, 2, 4100), (2, 4100, 3)),
        ((2, 1, 5, 7), (3, 7, 2)),
        ((2, 3, 5, 8), (1, 8, 4)),
        ((3, 0), (0, 2)),
        ((2, 3, 0), (2, 0, 4)),
        ((0, 3), (3, 2)),
        ((0, 2, 3), (1, 3, 2)),
    ],
    ids=str,
)
def test_shapes(device, left, right):
    check_shapes(device, left, right)


@pytest.mark.parametrize("layout", LAYOUTS[1:], ids=str)
def test_transposed_operands(device, layout):
    for left, right in [
        ((2, 17, 9), (2, 9, 33)),
        ((3, 17, 9), (9, 33)),
        ((20, 12), (12, 36)),
        ((3, 301), (301, 77)),
        ((77, 301), (301,)),
        ((301,), (301, 77)),
        ((2, 1, 5, 7), (3, 7, 2)),
        ((1, 40), (40, 1)),
        ((9, 1), (1, 11)),
        ((3, 0), (0, 2)),
    ]:
        check_shapes(device, left, right, np.float32, layout)


@pytest.mark.parametrize("dtype", OTHER_DTYPES)
def test_other_dtypes(device, dtype):
    """The longer sums are past what float16 and bfloat16 could count to."""
    needs(device, *FEATURES[dtype])
    for left, right in [
        ((5, 7), (7, 3)),
        ((17, 35), (35, 33)),
        ((300,), (300, 36)),
        ((100_003,), (100_003,)),
    ]:
        check_shapes(device, left, right, dtype)
    ones = device.array(np.ones(5120, dtype))
    same(kl.ops.dot(ones, ones), np.array(5120, dtype))


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("dtype", FEATURES)
def test_every_tile_of_a_gpu(device, dtype, layout):
    if device.kind != "gpu":
        pytest.skip("the products that take each tile are too large for a processor")
    needs(device, *FEATURES[dtype])
    for m, k, n in [
        (2056, 200, 2312),
        (2049, 67, 2051),
        (1001, 1001, 1001),
        (500, 8200, 1032),
        (520, 136, 264),
        (32, 4104, 1032),
        (1031, 517, 13),
        (24, 40, 48),
        (1, 4100, 2052),
        (7, 1024, 2052),
    ]:
        check_shapes(device, (m, k), (k, n), dtype, layout)
    check_shapes(device, (3, 40, 1027), (1027, 56), dtype, layout)
    check_shapes(device, (40, 72), (3, 72, 51), dtype, layout)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
def test_16_bit_results_round_to_nearest_even_and_overflow(device, dtype):
    needs(device, *FEATURES[dtype])
    step = 2.0 ** (-10 if dtype == np.float16 else -7)
    large = 2.0**15 if dtype == np.float16 else 2.0**127
    a = [[1, step / 2], [1 + step, step / 2], [1, step * 0.75], [large, large], [np.nan, 0]]
    with np.errstate(over="ignore"):
        check(device, np.array(a, np.float32), np.ones((2, 1), np.float32), dtype)


def test_float64_is_summed_in_float64(device):
    needs(device, "f64")
    a, b = np.random.default_rng(3).standard_normal((2, 35, 35))
    np.testing.assert_allclose(
        kl.ops.matmul(device.array(a), device.array(b)).numpy(), a @ b, rtol=0, atol=1e-13
    )


def test_a_long_dot_product_is_accurate_and_repeatable(device):
    a, b = np.random.default_rng(4).random((2, 3_000_001), np.float32)
    x, y = device.array(a), device.array(b)
    product = kl.ops.dot(x, y).numpy()
    np.testing.assert_allclose(product, a.astype(np.float64) @ b, rtol=1e-6)
    same(kl.ops.dot(x, y), product)


@pytest.mark.parametrize(("m", "k", "n"), [(7, 7, 7), (9, 9, 9), (12, 12, 12), (3, 301, 77)])
@pytest.mark.parametrize("layout", [LAYOUTS[0], LAYOUTS[3]], ids=str)
def test_nan_and_infinity_stay_in_their_rows_and_columns(device, m, k, n, layout):
    a, b = np.ones((2, m, k), np.float32), np.ones((2, k, n), np.float32)
    a[0, 1, 0], a[1, 0, 0], b[0, 2, 0], b[1, 0, 3] = np.nan, np.inf, np.inf, np.nan
    check(device, a, b, np.float32, layout)


def test_a_matrix_larger_than_software_vulkan_binds(device):
    host = whole_numbers((8195, 4099))
    matrix, row, column = device.array(host), host[1], host[:, 1]
    down, across = host @ row, column @ host
    same(kl.ops.matmul(matrix, device.array(row)), down)
    same(kl.ops.matmul(device.array(row), matrix, transpose_b=True), down)
    same(kl.ops.matmul(device.array(column), matrix), across)
    flat = matrix.reshape(host.size)
    same(kl.ops.dot(flat, device.zeros(host.size)), np.zeros((), np.float32))
    np.testing.assert_allclose(
        kl.ops.dot(flat, flat).numpy(), np.square(host).sum(dtype=np.float64), rtol=1e-6
    )


def test_views_that_start_anywhere_leave_their_neighbours_alone(device):
    host = whole_numbers(2000)
    x, room = device.array(host), device.zeros(722)
    a, b = x[1:241].reshape(20, 12), x[243:675].reshape(12, 36)
    kl.ops.matmul(a, b, out=room[1:721].reshape(20, 36))
    product = host[1:241].reshape(20, 12) @ host[243:675].reshape(12, 36)
    same(room, np.pad(product.ravel(), 1))


def test_out_is_returned_and_may_overlap_an_input(device):
    host = whole_numbers((33, 33))
    x = device.array(host)
    assert kl.ops.matmul(x, x, out=x) is x
    same(x, host @ host)

    x = device.array(host[0])
    kl.ops.dot(x, x, out=x[2:3].reshape(()))
    host[0, 2] = host[0] @ host[0]
    same(x, host[0])


def test_a_wrong_out_is_refused_before_anything_is_written(device):
    x = device.array(np.ones((3, 3), np.float32))
    for operation, operand in [(kl.ops.matmul, x), (kl.ops.dot, x.reshape(9))]:
        for host in [np.full(9, 7, np.float32), np.full((3, 3), 7, np.int32)]:
            out = device.array(host)
            with pytest.raises(kl.ArgumentError, match=r"the result is float32 .* but 'out' is"):
                operation(operand, operand, out=out)
            same(out, host)


def test_a_graph_replays_on_new_data(device):
    x = device.zeros((9, 5001))
    with device.record() as graph:
        gram = kl.ops.matmul(x, x, transpose_b=True)
    for seed in range(2):
        host = whole_numbers(x.shape, seed)
        x.write(host)
        graph()
        same(gram, host @ host.T)


def test_a_profile_names_the_shapes(device):
    a, b, vector = device.zeros((3, 5)), device.zeros((2, 5)), device.zeros(7)
    with device.profile() as profile:
        kl.ops.matmul(a, b, transpose_b=True)
        kl.ops.dot(vector, vector)
    assert [entry.name for entry in profile.entries] == [
        "ops.matmul (3, 5) @ (2, 5).T",
        "ops.dot (7,)",
    ]


def test_errors_say_what_to_change(device):
    matrix, vector, matmul, dot = device.zeros((2, 3)), device.zeros(3), kl.ops.matmul, kl.ops.dot
    integers = device.zeros(3, np.int32)
    for call, message in [
        (lambda: matmul(matrix, matrix), r"\(2, 3\) .* 3 columns and 'b' 2 rows"),
        (lambda: matmul(matrix, vector, transpose_a=True), r"\(2, 3\)\.T .* 2 columns and 'b' 3"),
        (lambda: matmul(matrix, device.zeros(3, np.float16)), "float32 and 'b' float16"),
        (lambda: matmul(matrix, device.zeros(())), "at least one axis"),
        (lambda: matmul(device.zeros((2, 1, 1)), device.zeros((3, 1, 1))), "broadcast"),
        (lambda: matmul(matrix, np.zeros(3)), r"matmul takes buffers.*ndarray"),
        (lambda: matmul(matrix), "matmul.*'b'"),
        (lambda: matmul(matrix, vector, transpose=True), "matmul.*'transpose'"),
        (lambda: matmul(matrix, vector, transpose_a="yes"), "matmul.*transpose_a"),
        (lambda: dot(integers, integers), "dot: 'a' holds int32.*\n.*float32"),
        (lambda: dot(matrix, matrix), r"dot: .*\(2, 3\).*\n.*two vectors"),
        (lambda: dot(vector, device.zeros(4)), r"dot: .*\(3,\) and \(4,\)"),
    ]:
        with pytest.raises(kl.ArgumentError, match=message):
            call()

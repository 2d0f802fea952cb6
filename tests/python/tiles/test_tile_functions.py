"""Reductions, conversions and functions of each element of a tile, against NumPy."""

import numpy as np
import pytest

import kernlet as kl
from tile_kernels import GLSL, build, product_of, whole_numbers

SHAPES = [(64, 64, 128), (32, 96, 256), (48, 16, 128), (128, 32, 64)]
FRAME = """
readonly buffer Given { T x[]; };
buffer Result { T y[]; };
T add(const in T a, const in T b) { return a + b; }
T larger(const in T a, const in T b) { return max(a, b); }
FUNCTIONS
void main() {
    C(T, R, N) tile;
    C(T, R2, N2) result;
    coopMatLoadTensorNV(tile, x, 0, part(R, N, 0, R, 0, N));
    BODY
    coopMatStoreTensorNV(result, y, 0, part(R2, N2, 0, R2, 0, N2));
}
"""


def apply(device, x, threads, body, shape=None, functions="", more=()):
    y = np.zeros(shape or x.shape, x.dtype)
    source = FRAME.replace("FUNCTIONS", functions).replace("BODY", body)
    sizes = dict(zip(("R", "N", "R2", "N2"), x.shape + y.shape, strict=True))
    build(device, source, threads, T=x.dtype.type, **sizes)(x, y, *more, groups=1)
    return y


@pytest.mark.parametrize(("rows", "columns", "threads"), SHAPES)
@pytest.mark.parametrize(
    ("mask", "axis", "dtype"),
    [("Row", 1, np.float32), ("Column", 0, np.int32), ("RowAndColumn", None, np.float16)],
)
@pytest.mark.parametrize("resized", [False, True])
def test_reductions(device, rows, columns, threads, mask, axis, dtype, resized):
    x = whole_numbers((rows, columns), dtype)
    shape = (16 if resized and axis != 1 else rows, 16 if resized and axis != 0 else columns)
    body = f"coopMatReduceNV(result, tile, gl_CooperativeMatrixReduce{mask}NV, add);"
    expected = np.broadcast_to(x.astype(int).sum(axis, keepdims=True), shape)
    assert np.array_equal(apply(device, x, threads, body, shape), expected)


@pytest.mark.parametrize("threads", [32, 128])
def test_a_reduction_of_squares(device, threads):
    x = np.random.default_rng(0).permutation(64 * 32).reshape(64, 32).astype(np.float32)
    body = "coopMatReduceNV(result, tile, gl_CooperativeMatrixReduce2x2NV, larger);"
    expected = x.reshape(32, 2, 16, 2).max((1, 3))
    assert np.array_equal(apply(device, x, threads, body, (32, 16)), expected)


@pytest.mark.parametrize(("rows", "columns", "threads"), SHAPES)
def test_a_function_gets_each_element_once_with_its_place(device, rows, columns, threads):
    functions = """buffer Counts { uint counts[]; };
        T mix_up(const in uint row, const in uint column, const in T own, const in T other,
                 const in int scale) {
            atomicAdd(counts[row * N + column], 1);
            if (column > row) return -1;
            return own * scale + other + 1000 * row + column;
        }"""
    x, counts = whole_numbers((rows, columns), np.float32), np.zeros((rows, columns), np.uint32)
    body = "coopMatPerElementNV(result, tile, mix_up, tile * 10.0, 3);"
    y = apply(device, x, threads, body, functions=functions, more=[counts])
    row, column = np.indices(x.shape)
    assert np.array_equal(y, np.where(column > row, -1, 13 * x + 1000 * row + column))
    # A driver may call it again.
    assert counts.min() == 1
    assert counts.max() == 1 or device.backend == "vulkan"


@pytest.mark.parametrize(("rows", "columns", "threads"), SHAPES)
def test_arithmetic_and_a_loop_over_the_threads_elements(device, rows, columns, threads):
    x = whole_numbers((rows, columns), np.float32)
    body = """result = (tile * tile - tile * 3.0) / C(T, R, N)(2);
        for (int i = 0; i < result.length(); ++i) result[i] = max(result[i], tile[i]);"""
    assert np.array_equal(apply(device, x, threads, body), np.maximum((x * x - 3 * x) / 2, x))


@pytest.mark.parametrize(("rows", "columns", "threads"), [*SHAPES[:2], (128, 64, 256)])
def test_sums_become_either_operand_and_can_be_transposed(device, rows, columns, threads):
    x = whole_numbers((rows, columns), np.float32).clip(-1, 1)
    body = """B(float16_t, N, R) turned;
        coopMatTransposeNV(turned, C(float16_t, R, N)(tile));
        C(T, R, R) square = coopMatMulAdd(A(float16_t, R, N)(tile), turned, C(T, R, R)(0));
        result = coopMatMulAdd(A(float16_t, R, R)(square), B(float16_t, R, N)(tile), tile);"""
    expected = product_of(product_of(x, x.T, np.float32), x, np.float32) + x
    assert np.array_equal(apply(device, x, threads, body), expected)


@pytest.mark.parametrize("left", ["kept", "A(float16_t, 64, 64)(given)"])
def test_a_left_operand_outlasts_the_rounds_that_multiply_again(device, left):
    kernel = build(
        device,
        f"""readonly buffer X {{ float x[]; }};
        readonly buffer Y {{ float16_t y[]; }};
        buffer Z {{ float z[]; }};
        uniform uint rows;
        void main() {{
            C(float, 64, 64) given, sums = C(float, 64, 64)(0);
            coopMatLoadTensorNV(given, x, 0, part(64, 64, 0, 64, 0, 64));
            A(float16_t, 64, 64) kept = A(float16_t, 64, 64)(given);
            for (uint at = 0; at < rows; at += 64) {{
                B(float16_t, 64, 64) right;
                coopMatLoadTensorNV(right, y, 0, part(rows, 64, at, 64, 0, 64));
                C(float, 64, 64) first = coopMatMulAdd({left}, right, C(float, 64, 64)(0));
                sums = coopMatMulAdd(A(float16_t, 64, 64)(first), right, sums);
            }}
            coopMatStoreTensorNV(sums, z, 0, part(64, 64, 0, 64, 0, 64));
        }}""",
    )
    x, y = whole_numbers((64, 64), np.float32), whole_numbers((3, 64, 64), np.float16, 1)
    z = np.zeros_like(x)
    kernel(x, y, z, rows=192, groups=1)
    assert np.array_equal(z, (x @ y @ y).sum(0))


def test_rows_that_start_alike_and_then_part_stay_apart(device):
    x = whole_numbers((64, 64), np.float32)
    body = """result = C(T, R, N)(0);
        C(T, R, N) sums = result, row;
        for (uint i = 0; i < x.length() / 1024; ++i) {
            coopMatReduceNV(row, tile, gl_CooperativeMatrixReduceRowNV, add);
            result += sums;
            sums += i == 1 ? tile : row;
        }"""
    assert np.array_equal(apply(device, x, 128, body), 4 * x.sum(1, keepdims=True) + 2 * x)


def test_these_operations_on_a_subgroups_matrix_say_which_scope_they_take(device):
    source = FRAME.replace("FUNCTIONS", "").replace("BODY", "result = tile;")
    defines = {"THREADS": 32, "T": "float", "R": 16, "N": 16, "R2": 16, "N2": 16}
    with pytest.raises(kl.CompileError, match="gl_ScopeWorkgroup|lacks"):
        device.kernel(GLSL.replace("ScopeWorkgroup", "ScopeSubgroup") + source, defines=defines)

"""What the tests of tiles share. Inputs are small whole numbers, so every sum is exact."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import kernlet as kl
from helpers import needs

GLSL = """#version 450
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_bfloat16 : require
#define A(T, rows, columns) coopmat<T, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseA>
#define B(T, rows, columns) coopmat<T, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseB>
#define C(T, rows, columns) coopmat<T, gl_ScopeWorkgroup, rows, columns, gl_MatrixUseAccumulator>
#define Matrix tensorLayoutNV<2, gl_CooperativeMatrixClampModeConstantNV>
#define TURNED createTensorViewNV(2, false, 1, 0)
layout(local_size_x = THREADS) in;
Matrix part(uint rows, uint columns, uint top, uint height, uint left, uint width) {
    Matrix whole = createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV);
    whole = setTensorLayoutDimensionNV(whole, rows, columns);
    return sliceTensorLayoutNV(whole, top, height, left, width);
}
"""
NAMES = {
    np.float16: "float16_t",
    bfloat16: "bfloat16_t",
    np.float32: "float",
    np.float64: "double",
    np.int8: "int8_t",
    np.uint8: "uint8_t",
    np.int32: "int",
    np.uint32: "uint",
}


def skip_what_a_driver_lacks(device, error):
    lacks = "MxNxK", "multiplies tiles in", "has no tile of", "driver ignores"
    if device.backend == "vulkan" and any(words in str(error) for words in lacks):
        pytest.skip(str(error))


def build(device, source, threads=128, debug=None, **defines):
    needs(device, "tiles")
    defines = {name: NAMES.get(value, value) for name, value in defines.items()}
    try:
        return device.kernel(GLSL + source, defines={"THREADS": threads, **defines}, debug=debug)
    except kl.CompileError as error:
        skip_what_a_driver_lacks(device, error)
        raise


def whole_numbers(shape, dtype, seed=0):
    low, high = {np.int8: (-128, 128), np.uint8: (0, 256)}.get(dtype, (-3, 4))
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def product_of(a, b, dtype):
    with np.errstate(invalid="ignore"):
        return np.einsum("mk,kn", a.astype(np.float64), b.astype(np.float64)).astype(dtype)


def tiles_in(size, tile):
    return -(-size // tile)

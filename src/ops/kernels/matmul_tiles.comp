#version 450
// c = a @ b on tiles. A group of THREADS threads makes HEIGHT x WIDTH of c, DEPTH steps along k at a
// time. A_ALONG_K, B_ALONG_K and C_BY_ROWS say which way each matrix lies. Zeros fill the lines of a and b
// up to whole packs of PACK elements. With UNROUNDED, c holds the type of the sums.
#extension GL_KHR_cooperative_matrix : require
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#ifdef BFLOAT16
#extension GL_EXT_bfloat16 : require
#define Element bfloat16_t
#elif defined(FLOAT16)
#define Element float16_t
#else
#define Element double
#endif
#ifdef FLOAT64
#define Sum double
#else
#define Sum float
#endif
#ifdef UNROUNDED
#define Result Sum
#else
#define Result Element
#endif

#include "matmul_params.h"
#define FIELD(name) uint name;

layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer A { Element a[]; };
layout(binding = 1) readonly buffer B { Element b[]; };
layout(binding = 2) writeonly buffer C { Result c[]; };
layout(push_constant) uniform Params { PARAMS(FIELD) } params;

#define Tile(T, rows, columns, use) coopmat<T, gl_ScopeWorkgroup, rows, columns, gl_MatrixUse##use>
#define Sums(T) Tile(T, HEIGHT, WIDTH, Accumulator)
#define TENSOR(axes) createTensorLayoutNV(axes, gl_CooperativeMatrixClampModeConstantNV)
#define LINES(lines, length, stride, line, count, start, span) sliceTensorLayoutNV( \
    setTensorLayoutStrideNV(setTensorLayoutDimensionNV(TENSOR(2), lines, (length + PACK - 1) & ~(PACK - 1)), \
                            stride, 1), line, count, start, span)
#define STACK(lines, length, stride, line, count, start, span) sliceTensorLayoutNV( \
    setTensorLayoutStrideNV(setTensorLayoutDimensionNV(TENSOR(3), slice + 1, lines, length), \
                            params.c_matrix, stride, 1), slice, 1, line, count, start, span)
#define TURNED createTensorViewNV(2, false, 1, 0)

// Groups that run together stay within so many rows of tiles, and so share a and b in the cache.
const uint BAND = 32;

void main() {
    uint index = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    uint band = index / (BAND * gl_NumWorkGroups.y) * BAND, rows = min(BAND, gl_NumWorkGroups.x - band);
    index -= band * gl_NumWorkGroups.y;
    uint top = (band + index % rows) * HEIGHT, left = index / rows * WIDTH;
    uint part = gl_WorkGroupID.z % params.parts, matrix = gl_WorkGroupID.z / params.parts;
    uint end = min((part + 1) * params.run, params.k);
    uint a_first = matrix * params.a_matrix, b_first = matrix * params.b_matrix;

    Sums(Sum) sums = Sums(Sum)(0);
    for (uint k = part * params.run; k < end; k += DEPTH) {
        Tile(Element, HEIGHT, DEPTH, A) x;
        Tile(Element, DEPTH, WIDTH, B) y;
#if A_ALONG_K
        coopMatLoadTensorNV(x, a, a_first, LINES(params.m, end, params.a_row, top, HEIGHT, k, DEPTH));
#else
        coopMatLoadTensorNV(x, a, a_first, LINES(end, params.m, params.a_step, k, DEPTH, top, HEIGHT), TURNED);
#endif
#if B_ALONG_K
        coopMatLoadTensorNV(y, b, b_first, LINES(params.n, end, params.b_column, left, WIDTH, k, DEPTH), TURNED);
#else
        coopMatLoadTensorNV(y, b, b_first, LINES(end, params.n, params.b_step, k, DEPTH, left, WIDTH));
#endif
        sums = coopMatMulAdd(x, y, sums);
    }

    uint slice = part * params.matrices + matrix;
#if C_BY_ROWS
    coopMatStoreTensorNV(Sums(Result)(sums), c, 0, STACK(params.m, params.n, params.c_row, top, HEIGHT, left, WIDTH));
#else
    coopMatStoreTensorNV(Sums(Result)(sums), c, 0, STACK(params.n, params.m, params.c_column, left, WIDTH, top, HEIGHT),
                         createTensorViewNV(3, false, 0, 2, 1));
#endif
}

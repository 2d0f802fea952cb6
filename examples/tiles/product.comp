// c = a @ b, for an m x k and a k x n matrix. A group makes one tile of c.
#version 450
#extension GL_NV_cooperative_matrix2 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require

layout(constant_id = 0) const uint ROWS = 128;
layout(constant_id = 1) const uint COLUMNS = 256;
layout(constant_id = 2) const uint DEPTH = 64;
layout(local_size_x = 256, local_size_x_id = 3) in;

readonly buffer A { float16_t a[]; };
readonly buffer B { float16_t b[]; };
writeonly buffer C { float16_t c[]; };
uniform uint m, n, k;

#define Tile(T, rows, columns, use) coopmat<T, gl_ScopeWorkgroup, rows, columns, gl_MatrixUse##use>
#define matrix(rows, columns) \
    setTensorLayoutDimensionNV(createTensorLayoutNV(2, gl_CooperativeMatrixClampModeConstantNV), rows, columns)

void main() {
    uint top = gl_WorkGroupID.x * ROWS, left = gl_WorkGroupID.y * COLUMNS;
    Tile(float, ROWS, COLUMNS, Accumulator) sums = Tile(float, ROWS, COLUMNS, Accumulator)(0);
    for (uint at = 0; at < k; at += DEPTH) {
        Tile(float16_t, ROWS, DEPTH, A) x;
        Tile(float16_t, DEPTH, COLUMNS, B) y;
        coopMatLoadTensorNV(x, a, 0, sliceTensorLayoutNV(matrix(m, k), top, ROWS, at, DEPTH));
        coopMatLoadTensorNV(y, b, 0, sliceTensorLayoutNV(matrix(k, n), at, DEPTH, left, COLUMNS));
        sums = coopMatMulAdd(x, y, sums);
    }
    coopMatStoreTensorNV(Tile(float16_t, ROWS, COLUMNS, Accumulator)(sums), c, 0,
                         sliceTensorLayoutNV(matrix(m, n), top, ROWS, left, COLUMNS));
}

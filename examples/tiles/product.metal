// c = a @ b, for an m x k and a k x n matrix. A group makes one tile of c.
#include <metal_stdlib>
#include <metal_tensor>
#include <MetalPerformancePrimitives/MetalPerformancePrimitives.h>
using namespace metal;
using namespace mpp::tensor_ops;

#ifndef ROWS
#define ROWS 128
#define COLUMNS 256
#define SIMDGROUPS 8
#endif

kernel void product(const device half* a, const device half* b, device half* c, constant int& m,
                    constant int& n, constant int& k, uint2 group [[threadgroup_position_in_grid]]) {
    // A tensor's first axis is its columns.
    tensor left(a, dextents<int, 2>(k, m));
    tensor right(b, dextents<int, 2>(n, k));
    tensor result(c, dextents<int, 2>(n, m));
    const int row = group.x * ROWS, column = group.y * COLUMNS;

    constexpr matmul2d_descriptor shape(ROWS, COLUMNS, dynamic_length_v);
    matmul2d<shape, execution_simdgroups<SIMDGROUPS>> multiply;
    auto x = left.slice(0, row);
    auto y = right.slice(column, 0);
    auto z = result.slice(column, row);
    multiply.run(x, y, z);
}

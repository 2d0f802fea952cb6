// The algorithm of matmul.wgsl.
#include <metal_stdlib>
using namespace metal;

kernel void matmul(const device float* a, const device float* b, device float* c, constant uint& n,
                   uint2 group [[threadgroup_position_in_grid]],
                   uint2 local [[thread_position_in_threadgroup]]) {
    threadgroup float a_tile[64][16], b_tile[16][64];
    const uint2 corner = group * 64;
    float sums[4][4] = {};
    for (uint start = 0; start < n; start += 16) {
        for (uint i = 0; i < 64; i += 16) {
            a_tile[local.y + i][local.x] = a[(corner.y + local.y + i) * n + start + local.x];
            b_tile[local.y][local.x + i] = b[(start + local.y) * n + corner.x + local.x + i];
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
        for (uint k = 0; k < 16; k++)
            for (uint i = 0; i < 4; i++)
                for (uint j = 0; j < 4; j++)
                    sums[i][j] += a_tile[local.y + 16 * i][k] * b_tile[k][local.x + 16 * j];
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    for (uint i = 0; i < 4; i++)
        for (uint j = 0; j < 4; j++)
            c[(corner.y + local.y + 16 * i) * n + corner.x + local.x + 16 * j] = sums[i][j];
}

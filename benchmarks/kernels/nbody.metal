// The algorithm of `tiled` in nbody.wgsl.
#include <metal_stdlib>
using namespace metal;

kernel void tiled(const device float4* bodies, device float4* pulls, constant uint& n,
                  uint id [[thread_position_in_grid]], uint local [[thread_index_in_threadgroup]]) {
    threadgroup float4 tile[256];
    const float3 own = bodies[id].xyz;
    float3 sum = 0;
    for (uint start = 0; start < n; start += 256) {
        tile[local] = bodies[start + local];
        threadgroup_barrier(mem_flags::mem_threadgroup);
        for (uint i = 0; i < 256; i++) {
            const float3 gap = tile[i].xyz - own;
            const float inverse = rsqrt(dot(gap, gap) + 0.01);
            sum += gap * (tile[i].w * inverse * inverse * inverse);
        }
        threadgroup_barrier(mem_flags::mem_threadgroup);
    }
    pulls[id] = float4(sum, 0);
}

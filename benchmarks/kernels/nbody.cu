// The algorithm of `tiled` in nbody.wgsl.
extern "C" __global__ void tiled(const float4* __restrict__ bodies, float4* __restrict__ pulls,
                                 unsigned n) {
    __shared__ float4 tile[256];
    const unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
    const float4 own = bodies[id];
    float4 sum = {};
    for (unsigned start = 0; start < n; start += 256) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (unsigned i = 0; i < 256; i++) {
            const float x = tile[i].x - own.x, y = tile[i].y - own.y, z = tile[i].z - own.z;
            const float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
            const float scale = tile[i].w * inverse * inverse * inverse;
            sum.x += x * scale;
            sum.y += y * scale;
            sum.z += z * scale;
        }
        __syncthreads();
    }
    pulls[id] = sum;
}

// The algorithm of matmul.wgsl.
extern "C" __global__ void matmul(const float* __restrict__ a, const float* __restrict__ b,
                                  float* __restrict__ c, unsigned n) {
    __shared__ float a_tile[64][16], b_tile[16][64];
    const unsigned x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * 64, top = blockIdx.y * 64;
    float sums[4][4] = {};
    for (unsigned start = 0; start < n; start += 16) {
        for (unsigned i = 0; i < 64; i += 16) {
            a_tile[y + i][x] = a[(top + y + i) * n + start + x];
            b_tile[y][x + i] = b[(start + y) * n + left + x + i];
        }
        __syncthreads();
        for (unsigned k = 0; k < 16; k++)
            for (unsigned i = 0; i < 4; i++)
                for (unsigned j = 0; j < 4; j++)
                    sums[i][j] += a_tile[y + 16 * i][k] * b_tile[k][x + 16 * j];
        __syncthreads();
    }
    for (unsigned i = 0; i < 4; i++)
        for (unsigned j = 0; j < 4; j++)
            c[(top + y + 16 * i) * n + left + x + 16 * j] = sums[i][j];
}

kernel void saxpy(const device float* x, device float* y, constant float& a,
                  uint i [[thread_position_in_grid]]) {
    y[i] += a * x[i];
}

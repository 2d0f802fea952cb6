"""Softmax in Metal's language. A SIMD group takes a row, and needs no barrier or shared memory."""

import numpy as np

import kernlet as kl

SOURCE = """
#include <metal_stdlib>
using namespace metal;

kernel void softmax(device float* matrix, constant uint& width,
                    uint row [[threadgroup_position_in_grid]],
                    uint lane [[thread_index_in_simdgroup]]) {
    device float* x = matrix + size_t(row) * width;

    float largest = -INFINITY;
    for (uint i = lane; i < width; i += 32) largest = max(largest, x[i]);
    largest = simd_max(largest);

    float total = 0;
    for (uint i = lane; i < width; i += 32) total += exp(x[i] - largest);
    total = simd_sum(total);

    for (uint i = lane; i < width; i += 32) x[i] = exp(x[i] - largest) / total;
}
"""


def softmax(matrix: kl.Buffer) -> None:
    """Replaces each row with its softmax."""
    rows, width = matrix.shape
    matrix.device.kernel(SOURCE)(matrix, width, groups=rows, group_size=32)


def main() -> None:
    device = kl.Device(language="msl")
    matrix = device.array(np.log([[1, 1, 2], [1, 3, 4]]), np.float32)
    softmax(matrix)
    print(matrix)


if __name__ == "__main__":
    main()

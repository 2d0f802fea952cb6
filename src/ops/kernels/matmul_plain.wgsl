// c = a @ b with a thread for each element of c: for tiny matrices, and a k of a few steps.
#include "matmul_common.wgsl"

@group(0) @binding(0) var<storage, read> a: array<Element>;
@group(0) @binding(1) var<storage, read> b: array<Element>;
@group(0) @binding(2) var<storage, read_write> c: array<Result>;

@compute @workgroup_size(128)
fn matmul_plain(@builtin(global_invocation_id) id: vec3u) {
    let column = id.x % params.n;
    let row = id.x / params.n % params.m;
    let matrix = id.x / params.n / params.m;
    if matrix >= params.matrices {
        return;
    }
    let left = matrix * params.a_matrix + row * params.a_row;
    let right = matrix * params.b_matrix + column * params.b_column;
    var sum = Sum();
    for (var k = 0u; k < params.k; k++) {
        sum += widen_one(a[left + k * params.a_step]) * widen_one(b[right + k * params.b_step]);
    }
    c[c_index(0u, matrix, row, column)] = result_one(sum);
}

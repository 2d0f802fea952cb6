// Copies a stack of m x n matrices from a to c, with their own strides, and fills each row of c up
// with zeros to `c_row` elements.
#include "matmul_common.wgsl"

@group(0) @binding(0) var<storage, read> a: array<Element>;
@group(0) @binding(1) var<storage, read_write> c: array<vec4<Element>>;

@compute @workgroup_size(128)
fn matmul_copy(@builtin(global_invocation_id) id: vec3u) {
    let quads = params.c_row / 4u;
    let row = id.x / quads;
    let columns = id.x % quads * 4u + QUAD;
    let first = row / params.m * params.a_matrix + row % params.m * params.a_row;
    c[id.x] = LOAD_IF(a, first + columns * params.a_step, columns < vec4(params.n));
}

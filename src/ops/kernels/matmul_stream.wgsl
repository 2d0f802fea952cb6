// c = a @ b for a processor whose vector lanes are the threads of a group, where a has at most ROWS
// rows and b lies along n.
//
// A processor fetches ahead best along long stretches of memory. So a thread has many columns, up
// to COLUMNS, with their sums in the first cache, and the group sweeps UNROLL rows of b at a time.
#include "matmul_common.wgsl"

@group(0) @binding(0) var<storage, read> a: array<Element>;
@group(0) @binding(1) var<storage, read> b: array<Element>;
@group(0) @binding(2) var<storage, read_write> c: array<Result>;

@compute @workgroup_size(LANES)
fn matmul_stream(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let part = group.y;
    let matrix = group.z;
    let first_column = group.x * (COLUMNS * LANES);
    let columns = min((params.n - first_column + LANES - 1u) / LANES, COLUMNS);
    // What lies beyond n is never stored.
    let first = matrix * params.b_matrix + first_column + lane;

    var sums: array<array<Sum, ROWS>, COLUMNS>;
    var left: array<array<Sum, ROWS>, UNROLL>;
#define FETCH(u) \
    for (var i = 0u; i < ROWS; i++) { \
        let row = matrix * params.a_matrix + min(i, params.m - 1u) * params.a_row; \
        left[u][i] = widen_one(a[row + (k + u) * params.a_step]); \
    }
#define ADD(u) { \
        let right = widen_one(b[first + (k + u) * params.b_step + j * LANES]); \
        for (var i = 0u; i < ROWS; i++) { \
            own[i] += left[u][i] * right; \
        } \
    }
#define SWEEP(steps) \
    for (; k + steps <= end; k += steps) { \
        EACH(FETCH, steps) \
        for (var j = 0u; j < columns; j++) { \
            var own = sums[j]; \
            EACH(ADD, steps) \
            sums[j] = own; \
        } \
    }
    let end = end_of(part);
    var k = part * params.run;
    SWEEP(UNROLL)
    SWEEP(1)

    for (var i = 0u; i < params.m; i++) {
        for (var j = 0u; j < columns; j++) {
            let column = first_column + j * LANES + lane;
            if column < params.n {
                STORE_ACROSS(part, matrix, i, column, sums[j][i])
            }
        }
    }
}

// c = a @ b for a processor whose vector lanes are the threads of a group.
//
// A thread has one column of c, in up to STRIPS strips of ROWS rows. It keeps a panel of BLOCKS x
// STEPS elements of its column of b, which fits the first cache, and multiplies each strip by that.
// A strip's sums are registers meanwhile. `a` comes from matmul_strips.wgsl.
#include "matmul_common.wgsl"

@group(0) @binding(0) var<storage, read> a: array<array<array<Sum, STEPS>, ROWS>>;
@group(0) @binding(1) var<storage, read> b: array<Element>;
@group(0) @binding(2) var<storage, read_write> c: array<Result>;

@compute @workgroup_size(LANES)
fn matmul_panels(@builtin(workgroup_id) group: vec3u, @builtin(global_invocation_id) id: vec3u) {
    let part = group.z % params.parts;
    let matrix = group.z / params.parts;
    let blocks_of_strip = (params.k + STEPS - 1u) / STEPS;
    let strips_of_matrix = (params.m + ROWS - 1u) / ROWS;
    let first_strip = group.y * STRIPS;
    let strips = min(strips_of_matrix - first_strip, STRIPS);
    let a_first = (select(0u, matrix, params.a_matrix != 0u) * strips_of_matrix + first_strip)
        * blocks_of_strip;
    // What lies beyond n is never stored.
#if B_ALONG_K
#define B(k) b[matrix * params.b_matrix + id.x * params.b_column + (k)]
#else
#define B(k) b[matrix * params.b_matrix + (k) * params.b_step + id.x]
#endif

    var totals: array<array<Sum, ROWS>, STRIPS>;
    var panel: array<array<Sum, STEPS>, BLOCKS>;
    let end = end_of(part);
    for (var k = part * params.run; k < end; k += BLOCKS * STEPS) {
        let steps = min(end - k, BLOCKS * STEPS);
        let blocks = (steps + STEPS - 1u) / STEPS;
        for (var step = 0u; step < steps; step++) {
            panel[step / STEPS][step % STEPS] = widen_one(B(k + step));
        }
        for (var step = steps; step < blocks * STEPS; step++) {
            panel[step / STEPS][step % STEPS] = Sum();
        }
        for (var strip = 0u; strip < strips; strip++) {
            let first = a_first + strip * blocks_of_strip + k / STEPS;
            var sums: array<Sum, ROWS>;
            // With these two tests, no access in the loop needs one of its own.
            for (var block = 0u; block < min(blocks, BLOCKS) && first + block < arrayLength(&a);
                 block++) {
#define MULTIPLY(step) \
                for (var i = 0u; i < ROWS; i++) { \
                    sums[i] += a[first + block][i][step] * panel[block][step]; \
                }
                EACH(MULTIPLY, STEPS)
            }
            for (var i = 0u; i < ROWS; i++) {
                totals[strip][i] += sums[i];
            }
        }
    }

    if id.x < params.n {
        let first_row = first_strip * ROWS;
        for (var row = 0u; row < min(params.m - first_row, STRIPS * ROWS); row++) {
            STORE_ACROSS(part, matrix, first_row + row, id.x, totals[row / ROWS][row % ROWS])
        }
    }
}

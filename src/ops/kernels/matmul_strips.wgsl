// Packs a for matmul_panels.wgsl: strips of ROWS rows, in which STEPS steps along k make a block.
// What lies beyond k is zero.
#include "matmul_common.wgsl"

@group(0) @binding(0) var<storage, read> a: array<Element>;
@group(0) @binding(1) var<storage, read_write> strips: array<array<array<Sum, STEPS>, ROWS>>;

@compute @workgroup_size(STEPS)
fn matmul_strips(@builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u,
                 @builtin(local_invocation_index) step: u32) {
    let block = (group.z * groups.y + group.y) * groups.x + group.x;
    let k = group.x * STEPS + step;
    for (var i = 0u; i < ROWS; i++) {
        let row = group.z * params.a_matrix + min(group.y * ROWS + i, params.m - 1u) * params.a_row;
        var value = Sum();
        if k < params.k {
#if A_ALONG_K
            value = widen_one(a[row + k]);
#else
            value = widen_one(a[row + k * params.a_step]);
#endif
        }
        strips[block][i][step] = value;
    }
}

// Adds up the sums that the runs along k have left, and rounds them to the result's dtype.
//
// A group makes LANES elements of c. Its TEAMS teams take turns among the parts. DENSE says that
// c has no gaps and is not transposed, and GAPS that the parts' rows lie `a_row` apart.
#include "matmul_common.wgsl"
alias Total = Sum;
#include "matmul_teams.wgsl"

@group(0) @binding(0) var<storage, read> parts: array<Sum>;
@group(0) @binding(1) var<storage, read_write> c: array<Result>;

@compute @workgroup_size(LANES, TEAMS)
fn matmul_sum(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) own: vec3u) {
    let count = params.matrices * params.m * params.n;
#ifdef GAPS
    let size = params.matrices * params.m * params.a_row;
    let place = id.x + id.x / params.n * (params.a_row - params.n);
#else
    let size = count;
    let place = id.x;
#endif
    var sums = vec4<Sum>();
    for (var part = own.y; part < params.parts; part += 4u * TEAMS) {
        // Parts after the last lie outside the buffer, and so add nothing.
        let at = min(part + QUAD * TEAMS, vec4(params.parts)) * size + place;
        sums += vec4(parts[at.x], parts[at.y], parts[at.z], parts[at.w]);
    }
    let total = sum_of_teams((sums.x + sums.y) + (sums.z + sums.w), own.x, own.y);
    if own.y == 0u && id.x < count {
#ifdef DENSE
        c[id.x] = result_one(total);
#else
        let row = id.x / params.n;
        c[c_index(0u, row / params.m, row % params.m, id.x % params.n)] = result_one(total);
#endif
    }
}

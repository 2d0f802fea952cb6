// c = a @ b as sums of multiples of b's rows, where a has at most ROWS rows and b lies along n.
//
// A team of LANES threads reads four columns for each thread, UNROLL rows at a time. The TEAMS
// teams of a group take turns along k.
#include "matmul_common.wgsl"
alias Total = vec4<Sum>;
#include "matmul_teams.wgsl"

@group(0) @binding(0) var<storage, read> a: array<Element>;
@group(0) @binding(1) var<storage, read> b: array<Stored>;
@group(0) @binding(2) var<storage, read_write> c: array<Result>;

// Where each row of a starts. Those past the last repeat it, and are not stored.
var<private> rows: array<u32, ROWS>;
var<private> sums: array<vec4<Sum>, ROWS>;

fn add(k: u32, right: vec4<Element>) {
    for (var i = 0u; i < ROWS; i++) {
        sums[i] += widen_one(a[rows[i] + k * params.a_step]) * widen(right);
    }
}

@compute @workgroup_size(LANES, TEAMS)
fn matmul_rows(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) own: vec3u) {
    let part = group.y;
    let matrix = group.z;
    for (var i = 0u; i < ROWS; i++) {
        rows[i] = matrix * params.a_matrix + min(i, params.m - 1u) * params.a_row;
    }
    // Neighbouring threads read neighbouring memory. What lies beyond n is never stored.
#ifdef QUADS
    let columns = (group.x * LANES + own.x) * 4u + QUAD;
#else
    let columns = (group.x * 4u + QUAD) * LANES + own.x;
#endif
    let first = matrix * params.b_matrix + columns;

    let end = end_of(part);
    var k = part * params.run + own.y;
    for (; k + (UNROLL - 1u) * TEAMS < end; k += UNROLL * TEAMS) {
        var right: array<vec4<Element>, UNROLL>;
#define FETCH(u) right[u] = LOAD(b, first + (k + u * TEAMS) * params.b_step);
#define ADD(u) add(k + u * TEAMS, right[u]);
        EACH(FETCH, UNROLL)
        EACH(ADD, UNROLL)
    }
    for (; k < end; k += TEAMS) {
        add(k, LOAD(b, first + k * params.b_step));
    }

#define STORE(i) { \
        let quad = result(sum_of_teams(sums[i], own.x, own.y)); \
        for (var j = 0u; j < 4u; j++) { \
            if own.y == 0u && i < params.m && columns[j] < params.n { \
                c[c_index(part, matrix, i, columns[j])] = quad[j]; \
            } \
        } \
    }
    EACH(STORE, ROWS)
}

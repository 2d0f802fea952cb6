// c = a @ b as dot products, where a has at most ROWS rows.
//
// A subgroup of LANES threads reads COLUMNS columns of b side by side along k, UNROLL quads each at
// a time, and does so for TURNS such blocks in turn. It is meant for operands that lie along k, and
// takes others with STRIDED.
#include "matmul_common.wgsl"

@group(0) @binding(0) var<storage, read> a: array<Stored>;
@group(0) @binding(1) var<storage, read> b: array<Stored>;
@group(0) @binding(2) var<storage, read_write> c: array<Result>;

#ifdef STRIDED
#define ALONG(k, step) (k) * params.step
#else
#define ALONG(k, step) (k)
#endif

// The steps that a subgroup takes with one quad for each thread.
const SPAN = 4u * LANES;
const BLOCK = COLUMNS * TURNS;

// Where each row and column starts. Those past the last repeat it, and are not stored.
var<private> rows: array<u32, ROWS>;
var<private> columns: array<u32, COLUMNS>;
var<private> sums: array<array<Sum, ROWS>, COLUMNS>;

fn add(left: array<vec4<Element>, ROWS>, right: array<vec4<Element>, COLUMNS>) {
    for (var j = 0u; j < COLUMNS; j++) {
        for (var i = 0u; i < ROWS; i++) {
            sums[j][i] += dot(widen(left[i]), widen(right[j]));
        }
    }
}

// One part of the dot products of COLUMNS columns, from `column` on.
fn multiply(part: u32, matrix: u32, column: u32, lane: u32) {
    sums = array<array<Sum, ROWS>, COLUMNS>();
    for (var j = 0u; j < COLUMNS; j++) {
        columns[j] = matrix * params.b_matrix + min(column + j, params.n - 1u) * params.b_column;
    }

    // Neighbouring threads read neighbouring memory.
#ifdef QUADS
    let own = 4u * lane + QUAD;
#else
    let own = lane + QUAD * LANES;
#endif
    let end = end_of(part);
    var k = part * params.run;
    var left: array<array<vec4<Element>, ROWS>, UNROLL>;
    var right: array<array<vec4<Element>, COLUMNS>, UNROLL>;
    for (; k + UNROLL * SPAN <= end; k += UNROLL * SPAN) {
#define FETCH(u) \
        for (var j = 0u; j < COLUMNS; j++) { \
            right[u][j] = LOAD(b, columns[j] + ALONG(k + u * SPAN + own, b_step)); \
        } \
        for (var i = 0u; i < ROWS; i++) { \
            left[u][i] = LOAD(a, rows[i] + ALONG(k + u * SPAN + own, a_step)); \
        }
#define ADD(u) add(left[u], right[u]);
        EACH(FETCH, UNROLL)
        EACH(ADD, UNROLL)
    }
    for (; k < end; k += SPAN) {
        let wanted = k + own < vec4(end);
        for (var j = 0u; j < COLUMNS; j++) {
            right[0][j] = LOAD_IF(b, columns[j] + ALONG(k + own, b_step), wanted);
        }
        for (var i = 0u; i < ROWS; i++) {
            left[0][i] = LOAD_IF(a, rows[i] + ALONG(k + own, a_step), wanted);
        }
        ADD(0)
    }

    for (var j = 0u; j < COLUMNS; j++) {
        for (var i = 0u; i < ROWS; i++) {
#if LANES > 1
            sums[j][i] = subgroupAdd(sums[j][i]);
#endif
            if lane == 0u && i < params.m && column + j < params.n {
                c[c_index(part, matrix, i, column + j)] = result_one(sums[j][i]);
            }
        }
    }
}

@compute @workgroup_size(THREADS)
fn matmul_dots(@builtin(workgroup_id) group: vec3u,
#if LANES > 1
               @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32) {
#else
               @builtin(local_invocation_index) subgroup: u32) {
    let lane = 0u;
#endif
    let job = group.x * (THREADS / LANES) + subgroup;
    let blocks = (params.n + BLOCK - 1u) / BLOCK;
    let part = job % params.parts;
    let column = job / params.parts % blocks * BLOCK;
    let matrix = job / params.parts / blocks;
    if matrix >= params.matrices {
        return;
    }
    for (var i = 0u; i < ROWS; i++) {
        rows[i] = matrix * params.a_matrix + min(i, params.m - 1u) * params.a_row;
    }
    for (var turn = 0u; turn < TURNS; turn++) {
        multiply(part, matrix, column + turn * COLUMNS, lane);
    }
}

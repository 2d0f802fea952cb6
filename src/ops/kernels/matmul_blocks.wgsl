// c = a @ b from blocks in registers, with no matrix instruction.
//
// A group of DOWN x ACROSS threads makes a tile of c, DEPTH steps along k at a time. A thread keeps
// ROW_QUADS x COLUMN_QUADS blocks of 4 x 4 in registers. The next slabs of a and b are fetched
// while the present ones are multiplied. A_ALONG_K and B_ALONG_K say which way each operand lies,
// and C_QUADS that c can be written four elements at a time.
#include "matmul_common.wgsl"

@group(0) @binding(0) var<storage, read> a: array<Stored>;
@group(0) @binding(1) var<storage, read> b: array<Stored>;
#ifdef C_QUADS
@group(0) @binding(2) var<storage, read_write> c: array<vec4<Result>>;
#else
@group(0) @binding(2) var<storage, read_write> c: array<Result>;
#endif

const THREADS = u32(DOWN * ACROSS);
// The tile's sides, in quads.
const HEIGHT = u32(DOWN * ROW_QUADS);
const WIDTH = u32(ACROSS * COLUMN_QUADS);
// The quads that each thread fetches for a slab.
const A_FETCHES = HEIGHT * DEPTH / THREADS;
const B_FETCHES = WIDTH * DEPTH / THREADS;

// Two slabs of each. One that is transposed here has a gap that spreads its stores over the banks.
var<workgroup> a_slabs: array<array<array<vec4<Sum>, HEIGHT + A_ALONG_K>, DEPTH>, 2>;
var<workgroup> b_slabs: array<array<array<vec4<Sum>, WIDTH + B_ALONG_K>, DEPTH>, 2>;

var<private> a_next: array<vec4<Element>, A_FETCHES>;
var<private> b_next: array<vec4<Element>, B_FETCHES>;
var<private> sums: array<array<vec4<Sum>, COLUMN_QUADS>, 4 * ROW_QUADS>;

// Both take a slab of `side` quads, in which thread `thread` has the quads `next`.
// Beyond `end` a slab gets zeros. What lies beyond m and n is never stored.
#define FETCH(next, fetches, matrix, along_k, side, first, corner, stride, step_stride) \
    for (var i = 0u; i < fetches; i++) { \
        let quad = i * THREADS + thread; \
        if along_k == 1 { \
            let steps = k + quad % (DEPTH / 4u) * 4u + QUAD; \
            let at = first + (corner * 4u + quad / (DEPTH / 4u)) * stride + steps; \
            next[i] = LOAD_IF(matrix, at, steps < vec4(end)); \
        } else { \
            let step = k + quad / side; \
            let at = first + step * step_stride + (corner + quad % side) * 4u + QUAD; \
            next[i] = LOAD_IF(matrix, at, vec4(step < end)); \
        } \
    }
#define SHELVE(next, fetches, slabs, along_k, side) \
    for (var i = 0u; i < fetches; i++) { \
        let quad = i * THREADS + thread; \
        let sums = widen(next[i]); \
        if along_k == 1 { \
            let line = quad / (DEPTH / 4u); \
            for (var j = 0u; j < 4u; j++) { \
                slabs[slab][quad % (DEPTH / 4u) * 4u + j][line / 4u][line % 4u] = sums[j]; \
            } \
        } else { \
            slabs[slab][quad / side][quad % side] = sums; \
        } \
    }

fn fetch(tile: vec2u, matrix: u32, thread: u32, k: u32, end: u32) {
    FETCH(a_next, A_FETCHES, a, A_ALONG_K, HEIGHT, matrix * params.a_matrix, tile.y * HEIGHT,
          params.a_row, params.a_step)
    FETCH(b_next, B_FETCHES, b, B_ALONG_K, WIDTH, matrix * params.b_matrix, tile.x * WIDTH,
          params.b_column, params.b_step)
}

fn shelve(thread: u32, slab: u32) {
    SHELVE(a_next, A_FETCHES, a_slabs, A_ALONG_K, HEIGHT)
    SHELVE(b_next, B_FETCHES, b_slabs, B_ALONG_K, WIDTH)
}

fn multiply(place: vec2u, slab: u32, step: u32) {
    for (var i = 0u; i < ROW_QUADS; i++) {
        let left = a_slabs[slab][step][i * DOWN + place.y];
        for (var j = 0u; j < COLUMN_QUADS; j++) {
            let right = b_slabs[slab][step][j * ACROSS + place.x];
            sums[4u * i][j] += left.x * right;
            sums[4u * i + 1u][j] += left.y * right;
            sums[4u * i + 2u][j] += left.z * right;
            sums[4u * i + 3u][j] += left.w * right;
        }
    }
}

fn store(part: u32, matrix: u32, row: u32, column: u32, sums: vec4<Sum>) {
    if row >= params.m || column >= params.n {
        return;
    }
    let quad = result(sums);
#ifdef C_QUADS
    c[c_index(part, matrix, row, column) / 4u] = quad;
#else
    for (var j = 0u; j < 4u; j++) {
        if column + j < params.n {
            c[c_index(part, matrix, row, column + j)] = quad[j];
        }
    }
#endif
}

@compute @workgroup_size(THREADS)
fn matmul_blocks(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    // 32 neighbouring threads form a patch of 4 x 8, which reads the fewest different quads.
    let patch_index = thread / 32u;
    let place = vec2u(patch_index % (ACROSS / 8u) * 8u + thread / 2u % 8u,
                      patch_index / (ACROSS / 8u) * 4u + thread / 16u % 2u * 2u + thread % 2u);
    let part = tile.z % params.parts;
    let matrix = tile.z / params.parts;
    let end = end_of(part);

    fetch(tile.xy, matrix, thread, part * params.run, end);
    for (var k = part * params.run; k < end; k += DEPTH) {
        let slab = k / DEPTH % 2u;
        shelve(thread, slab);
        workgroupBarrier();
        fetch(tile.xy, matrix, thread, k + DEPTH, end);
#define MULTIPLY(step) multiply(place, slab, step);
        EACH(MULTIPLY, DEPTH)
    }
#define STORE(i) \
    for (var j = 0u; j < COLUMN_QUADS; j++) { \
        store(part, matrix, (tile.y * HEIGHT + i / 4u * DOWN + place.y) * 4u + i % 4u, \
              (tile.x * WIDTH + j * ACROSS + place.x) * 4u, sums[i][j]); \
    }
    EACH(STORE, 4 * ROW_QUADS)
}

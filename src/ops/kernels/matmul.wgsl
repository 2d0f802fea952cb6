// c = a @ b in tiles.
//
// A group of DOWN x ACROSS threads makes a tile of c, DEPTH steps along k at a time. A thread keeps
// ROW_QUADS x COLUMN_QUADS blocks of 4 x 4 in registers. The next slabs of a and b are fetched
// while the present ones are multiplied. QUADS says that every row is a whole number of vec4f.

// LOAD gives four elements from `i` on, of which only the first `left` count: for the rest it reads
// out of range, which gives zero.
#ifdef QUADS
alias Stored = vec4f;
#define LOAD(matrix, i, left) matrix[select(0xffffffffu, (i) / 4u, (left) > 0)]
#else
alias Stored = f32;
#define ONE(matrix, i, left, n) matrix[select(0xffffffffu, (i) + n, (left) > n)]
#define LOAD(...) \
    vec4f(ONE(__VA_ARGS__, 0), ONE(__VA_ARGS__, 1), ONE(__VA_ARGS__, 2), ONE(__VA_ARGS__, 3))
#endif
#include "matmul_params.wgsl"

const THREADS = u32(DOWN * ACROSS);
// The tile's sides, in quads.
const HEIGHT = u32(DOWN * ROW_QUADS);
const WIDTH = u32(ACROSS * COLUMN_QUADS);
// The quads that each thread fetches for a slab.
const A_FETCHES = HEIGHT * DEPTH / THREADS;
const B_FETCHES = WIDTH * DEPTH / THREADS;

// Two slabs of each. a's is transposed, with a gap that spreads its stores over the banks.
var<workgroup> a_slabs: array<array<array<vec4f, HEIGHT + 1u>, DEPTH>, 2>;
var<workgroup> b_slabs: array<array<array<vec4f, WIDTH>, DEPTH>, 2>;

var<private> a_next: array<vec4f, A_FETCHES>;
var<private> b_next: array<vec4f, B_FETCHES>;
var<private> sums: array<array<vec4f, COLUMN_QUADS>, 4 * ROW_QUADS>;

// Beyond k both slabs get zeros. What lies beyond m and n is never stored.
fn fetch(tile: vec3u, thread: u32, k: u32) {
    for (var i = 0u; i < A_FETCHES; i++) {
        let quad = i * THREADS + thread;
        let row = tile.y * HEIGHT * 4u + quad / (DEPTH / 4u);
        let step = k + quad % (DEPTH / 4u) * 4u;
        let index = tile.z * params.a_matrix + row * params.a_row + params.k_start + step;
        a_next[i] = LOAD(a, index, i32(params.k_count - step));
    }
    for (var i = 0u; i < B_FETCHES; i++) {
        let quad = i * THREADS + thread;
        let step = k + quad / WIDTH;
        let column = (tile.x * WIDTH + quad % WIDTH) * 4u;
        let index = tile.z * params.b_matrix + step * params.n + column;
        b_next[i] = LOAD(b, index, select(0, 4, step < params.k_count));
    }
}

fn shelve(thread: u32, slab: u32) {
    for (var i = 0u; i < A_FETCHES; i++) {
        let quad = i * THREADS + thread;
        let row = quad / (DEPTH / 4u);
        for (var j = 0u; j < 4u; j++) {
            a_slabs[slab][quad % (DEPTH / 4u) * 4u + j][row / 4u][row % 4u] = a_next[i][j];
        }
    }
    for (var i = 0u; i < B_FETCHES; i++) {
        let quad = i * THREADS + thread;
        b_slabs[slab][quad / WIDTH][quad % WIDTH] = b_next[i];
    }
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

fn store(matrix: u32, row: u32, column: u32, quad: vec4f) {
    if row >= params.m || column >= params.n {
        return;
    }
    let index = (matrix * params.m + row) * params.n + column;
    // The first launch reads out of range, which gives zero.
    let earlier = select(0xffffffffu - 4u, index, params.k_start > 0u);
#ifdef QUADS
    c[index / 4u] = quad + c[earlier / 4u];
#else
    for (var j = 0u; j < 4u; j++) {
        if column + j < params.n {
            c[index + j] = quad[j] + c[earlier + j];
        }
    }
#endif
}

// Written out, since compilers leave so long a loop rolled, and registers cannot be indexed.
#define FOUR(F, n) F(n) F(n + 1u) F(n + 2u) F(n + 3u)
#define MULTIPLY(step) if step < DEPTH { multiply(place, slab, (step) % DEPTH); }
#define STORE(i) if i < 4u * ROW_QUADS { \
        let row = (tile.y * HEIGHT + (i) / 4u * DOWN + place.y) * 4u + (i) % 4u; \
        for (var j = 0u; j < COLUMN_QUADS; j++) { \
            let column = (tile.x * WIDTH + j * ACROSS + place.x) * 4u; \
            store(tile.z, row, column, sums[(i) % (4u * ROW_QUADS)][j]); \
        } \
    }

@compute @workgroup_size(THREADS)
fn matmul(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    // 32 neighbouring threads form a patch of 4 x 8, which reads the fewest different quads.
    let patch_index = thread / 32u;
    let place = vec2u(patch_index % (ACROSS / 8u) * 8u + thread / 2u % 8u,
                      patch_index / (ACROSS / 8u) * 4u + thread / 16u % 2u * 2u + thread % 2u);
    fetch(tile, thread, 0u);
    for (var k = 0u; k < params.k_count; k += DEPTH) {
        let slab = k / DEPTH % 2u;
        shelve(thread, slab);
        workgroupBarrier();
        fetch(tile, thread, k + DEPTH);
        FOUR(MULTIPLY, 0u) FOUR(MULTIPLY, 4u) FOUR(MULTIPLY, 8u) FOUR(MULTIPLY, 12u)
    }
    FOUR(STORE, 0u) FOUR(STORE, 4u) FOUR(STORE, 8u) FOUR(STORE, 12u)
}

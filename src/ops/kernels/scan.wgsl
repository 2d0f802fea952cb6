// Cumulative sums of tiles of THREADS * ITEMS elements, given the sum up to the end of each tile.
// No group waits for another.

struct Params {
    // For floats -0.0, the only number that leaves every other as it is.
    zero: T,
    // Where in `carries` the first tile is.
    first_tile: u32,
}

@group(0) @binding(0) var<storage, read> x: array<T>;
@group(0) @binding(1) var<storage, read> carries: array<T>;
@group(0) @binding(2) var<storage, read_write> sums: array<T>;
@group(0) @binding(3) var<uniform> params: Params;

fn carry_into(tile: u32) -> T {
    let index = params.first_tile + tile;
    return select(params.zero, carries[index - 1u], index > 0u);
}

#if THREADS == 1

@compute @workgroup_size(1)
fn scan(@builtin(workgroup_id) tile: vec3u) {
    let carry = carry_into(tile.x);
    var total = params.zero;
    for (var i = tile.x * ITEMS; i < min((tile.x + 1u) * ITEMS, arrayLength(&x)); i++) {
        total += x[i];
        sums[i] = carry + total;
    }
}

#else
#include "group_prefix.wgsl"

// Memory is read across the threads, and summed along each. The gaps keep both off each other's
// banks.
var<workgroup> staged: array<T, THREADS * ITEMS / 32 * 33>;
fn spread(i: u32) -> u32 { return i + i / 32u; }

@compute @workgroup_size(THREADS)
fn scan(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let start = tile.x * THREADS * ITEMS + thread;
    let zero = params.zero;
    let carry = carry_into(tile.x);
    var own: array<T, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        own[item] = x[start + item * THREADS];
    }
    for (var item = 0u; item < ITEMS; item++) {
        staged[spread(item * THREADS + thread)] = own[item];
    }
    workgroupBarrier();

    var total = zero;
    for (var item = 0u; item < ITEMS; item++) {
        total += staged[spread(thread * ITEMS + item)];
        own[item] = total;
    }
    let before = sum_before(thread, total, zero);
    for (var item = 0u; item < ITEMS; item++) {
        staged[spread(thread * ITEMS + item)] = carry + (before + own[item]);
    }
    workgroupBarrier();

    for (var item = 0u; item < ITEMS; item++) {
        sums[start + item * THREADS] = staged[spread(item * THREADS + thread)];
    }
}

#endif

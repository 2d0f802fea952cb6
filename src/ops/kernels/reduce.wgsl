// Reduces each tile of THREADS * ITEMS elements to one. One of SUM, MIN and MAX is defined.
#include "order.wgsl"

struct Params {
    // Where in `results` the first tile goes.
    first_tile: u32,
    // What a sum starts from: the bits of 0.0 or -0.0.
    zero: u32,
}

@group(0) @binding(0) var<storage, read> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> results: array<u32>;
@group(0) @binding(2) var<uniform> params: Params;

#ifdef SUM
fn identity() -> u32 { return params.zero; }
fn enter(bits: u32) -> u32 { return bits; }
fn leave(value: u32) -> u32 { return value; }
fn combine(a: u32, b: u32) -> u32 { return bitcast<u32>(bitcast<T>(a) + bitcast<T>(b)); }
#else
#ifdef MIN
fn identity() -> u32 { return LAST_KEY; }
fn combine(a: u32, b: u32) -> u32 { return min(a, b); }
#else
fn identity() -> u32 { return 0u; }
fn combine(a: u32, b: u32) -> u32 { return max(a, b); }
#endif
// A NaN beats every number.
fn enter(bits: u32) -> u32 { return select(to_key(bits), ~identity(), is_nan(bits)); }
fn leave(value: u32) -> u32 { return from_key(value); }
#endif

fn load(i: u32) -> u32 { return select(identity(), enter(x[i]), i < arrayLength(&x)); }

var<workgroup> totals: array<u32, THREADS>;

@compute @workgroup_size(THREADS)
fn reduce(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    var total = identity();
#if THREADS == 1 && !defined(SUM)
    // The order does not matter here, and a C++ compiler vectorizes a plain loop.
    for (var i = tile.x * ITEMS; i < min((tile.x + 1u) * ITEMS, arrayLength(&x)); i++) {
        total = combine(total, enter(x[i]));
    }
#else
    for (var item = 0u; item < ITEMS; item += 8u) {
        let i = (tile.x * ITEMS + item) * THREADS + thread;
        // Eight loads that do not wait for each other.
#define PAIR(n) combine(load(i + n * THREADS), load(i + (n + 1u) * THREADS))
        total = combine(total, combine(combine(PAIR(0u), PAIR(2u)), combine(PAIR(4u), PAIR(6u))));
    }
#endif
#if THREADS > 1
    for (var width = THREADS / 4u; width > 0u; width /= 4u) {
        if thread < 4u * width {
            totals[thread] = total;
        }
        workgroupBarrier();
        if thread < width {
            total = combine(combine(total, totals[thread + width]),
                            combine(totals[thread + 2u * width], totals[thread + 3u * width]));
        }
    }
#endif
    if thread == 0u {
        results[params.first_tile + tile.x] = leave(total);
    }
}

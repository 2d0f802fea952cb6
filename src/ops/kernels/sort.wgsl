// One pass of a stable radix sort by an 8-bit digit, in tiles of THREADS * ITEMS elements.
// `count_digits` fills `counts`, the host takes their cumulative sum as `ends`, and `scatter` moves
// the elements. With INDICES defined, each takes its first position along.
#include "order.wgsl"

struct Params {
    shift: u32,
    tiles: u32,
    // The bindings may be windows of larger arrays: these say where they start.
    first_tile: u32,
    first_target: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> counts: array<u32>;
@group(0) @binding(2) var<storage, read> ends: array<u32>;
@group(0) @binding(3) var<storage, read_write> moved: array<u32>;
#ifdef INDICES
@group(0) @binding(4) var<storage, read> indices: array<u32>;
@group(0) @binding(5) var<storage, read_write> moved_indices: array<u32>;

fn index_of(i: u32) -> u32 {
    if params.shift == 0u {
        return params.first_tile * TILE + i;
    }
    return indices[i];
}
#endif

const TILE = u32(THREADS * ITEMS);

fn digit_of(bits: u32) -> u32 {
#ifdef FLOAT32
    // The two zeros are equal, and so are all NaNs, which come last.
    let key = select(select(to_key(bits), SIGN, bits == SIGN), LAST_KEY, is_nan(bits));
#else
    let key = to_key(bits);
#endif
    return (key >> params.shift) & 255u;
}

fn slot_of(digit: u32, tile: u32) -> u32 { return digit * params.tiles + params.first_tile + tile; }

// Where the tile's first element with this digit goes. A read before `ends` gives zero, and a write
// outside the window is dropped.
fn first_target_of(digit: u32, tile: u32) -> u32 {
    return ends[slot_of(digit, tile) - 1u] - params.first_target;
}

#if THREADS == 1
#include "sort_serial.wgsl"
#else
#include "sort_group.wgsl"
#endif

// Reduces the middle axis of an array of shape (outer, length, inner) to (outer, parts, inner),
// where a part stands for `span` steps along that axis.
//
// SUM or EXTREME is defined, and with EXTREME perhaps POSITIONS. T is the type that is summed, or
// for an extreme the unsigned type of the elements' bits. With HALF, `x` holds 16-bit floats, and
// the results are float32. With POSITIONS they are keys. A thread loads LANES neighbouring
// elements at once, and `length`, `span` or `inner` count such loads.

struct Params {
    // What a sum starts from.
    zero: T,
    // A number's key, whose order is that of unsigned integers, is its bits with these flipped:
    flipped: T,
    // and with these too if it is negative.
    flipped_if_negative: T,
    // The key of a NaN is the greatest. Any magnitude above this is one.
    infinity: T,
    outer: u32,
    length: u32,
    inner: u32,
    span: u32,
    parts: u32,
    // A group has 2^across threads on the inner axis and 2^along on the middle one. If it has
    // more, they form further teams, for the next parts.
    across: u32,
    along: u32,
    // Whether the lanes of a load lie along the middle axis, rather than the inner one.
    folds: u32,
    // Whether `earlier` gives each element's position. If not, the first has this one.
    looks_up: u32,
    first_position: u32,
    is_bfloat: u32,
}

#if LANES == 1
alias Values = T;
alias Words = u32;
#else
alias Values = vec4<T>;
alias Words = vec4u;
#endif

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(2) var<storage, read_write> results: array<T>;
@group(0) @binding(3) var<storage, read> earlier: array<u32>;
@group(0) @binding(4) var<storage, read_write> positions: array<u32>;

#include "reduce_load.wgsl"
#include "reduce_totals.wgsl"

// A compiler that runs threads across vector lanes must see that they read neighbours.
#if defined(ROWS)
fn threads_across() -> u32 { return 1u; }
fn threads_along() -> u32 { return THREADS; }
fn inner() -> u32 { return 1u; }
fn place_of(thread: u32) -> vec3u { return vec3u(0u, thread, 0u); }
#elif defined(COLUMNS)
fn threads_across() -> u32 { return THREADS; }
fn threads_along() -> u32 { return 1u; }
fn inner() -> u32 { return params.inner; }
fn place_of(thread: u32) -> vec3u { return vec3u(thread, 0u, 0u); }
#else
fn threads_across() -> u32 { return 1u << params.across; }
fn threads_along() -> u32 { return 1u << params.along; }
fn inner() -> u32 { return params.inner; }
fn place_of(thread: u32) -> vec3u {
    return vec3u(thread & (threads_across() - 1u),
                 (thread >> params.across) & (threads_along() - 1u),
                 thread >> (params.across + params.along));
}
#endif

fn store(row: u32, part: u32, column: u32, columns: u32, value: T, position: u32) {
    let i = (row * params.parts + part) * columns + column;
    results[i] = leave(value);
#ifdef POSITIONS
    if params.looks_up != 0u {
        let length = params.length * select(1u, u32(LANES), params.folds != 0u);
        positions[i] = earlier[(row * length + position) * columns + column];
    } else {
        positions[i] = params.first_position + position;
    }
#endif
}

var<workgroup> totals: array<Total, THREADS>;

@compute @workgroup_size(THREADS)
fn reduce(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let along = threads_along();
    let across = threads_across();
    let place = place_of(thread);
    let blocks = (inner() + across - 1u) / across;
    let column = group.x % blocks * across + place.x;
    let team = group.x / blocks * (THREADS / (across * along)) + place.z;
    let part = team % params.parts;
    let row = team / params.parts;

    // A thread past the last column reads what lies there, and stores nothing.
    let begin = part * params.span;
    let count = select(0u, min(params.span, params.length - begin), row < params.outer);
    let stride = along * inner();
    let first = (row * params.length + begin + place.y) * inner() + column;
    var total = start(begin + place.y);
    var done = 0u;
    var i = 0u;
    for (; done + 4u * along <= count; done += 4u * along) {
        // Four loads that do not wait for each other.
#define ITEM(n) enter(load(first + i + n * stride), begin + done + n * along + place.y)
        total = append(total, append(append(ITEM(0u), ITEM(1u)), append(ITEM(2u), ITEM(3u))));
        i += 4u * stride;
    }
    for (; done < count; done += along) {
        if done + place.y < count {
            total = append(total, ITEM(0u));
        }
        i += stride;
    }

#ifndef COLUMNS
    for (var width = along / 2u; width > 0u; width /= 2u) {
        if place.y >= width && place.y < 2u * width {
            totals[thread] = total;
        }
        workgroupBarrier();
        if place.y < width {
            total = merge(total, totals[thread + width * across]);
        }
    }
#endif
    if place.y > 0u || column >= inner() || row >= params.outer {
        return;
    }
#if LANES > 1
    if params.folds != 0u {
        total = folded(total);
        store(row, part, 0u, 1u, total.value.x, position_of(total).x);
        return;
    }
    let position = position_of(total);
#define STORE(n) store(row, part, column * 4u + n, inner() * 4u, total.value[n], position[n])
    STORE(0u);
    STORE(1u);
    STORE(2u);
    STORE(3u);
#else
    store(row, part, column, inner(), total.value, position_of(total));
#endif
}

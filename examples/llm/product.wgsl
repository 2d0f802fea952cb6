// A matrix times each token's vector. The normalization before it, and whatever FINISH does after
// it, cost no launch of their own. HEAD, QUERIES, KEYS and PAIRS count pairs of numbers.
enable f16;
#include "cache.wgsl"
#include "matrix.wgsl"

@group(1) @binding(0) var<storage, read> x: array<vec4f>;
// If NORMED, x is this times the norm's gains, and has yet to be divided by this one's size.
@group(1) @binding(1) var<storage, read> measured: array<f32>;
@group(1) @binding(2) var<storage, read> position: u32;
@group(1) @binding(3) var<storage, read> tokens: array<u32>;
@group(1) @binding(4) var<storage, read> turns: array<vec2f>;
@group(1) @binding(5) var<storage, read> gains: array<vec2f>;
@group(1) @binding(6) var<storage, read_write> stream: array<vec2f>;
@group(1) @binding(7) var<storage, read_write> out: array<vec2f>;
@group(1) @binding(8) var<storage, read_write> hidden: array<f32>;
@group(1) @binding(9) var<storage, read_write> keys: array<u32>;
@group(1) @binding(10) var<storage, read_write> values: array<u32>;

// The rows are queries, keys and values. The first two turn by an angle that tells their position.
fn rotate(token: u32, pair: u32, sum: vec2f) {
    let at = position + token;
    let turn = turns[at * HEAD + pair % HEAD];
    let turned = sum.x * turn + sum.y * vec2f(-turn.y, turn.x);
    if pair < QUERIES {
        out[token * QUERIES + pair] = turned * inverseSqrt(2.0 * HEAD);
    } else if pair < QUERIES + KEYS {
        keys[key_place(at, pair - QUERIES)] = pack2x16float(turned);
    } else {
        values[value_place(at, pair - QUERIES - KEYS)] = pack2x16float(sum);
    }
}

// A pair of rows is a gate and what it lets through.
fn activate(token: u32, pair: u32, sum: vec2f) {
    hidden[token * PAIRS + pair] = sum.y * sum.x / (1 + exp(min(-sum.x, 80)));
}

fn set_stream(i: u32, pair: u32, value: vec2f) {
    stream[i] = value;
    out[i] = value * gains[pair];
}

fn add(token: u32, pair: u32, sum: vec2f) {
    set_stream(token * PAIRS + pair, pair, stream[token * PAIRS + pair] + sum);
}

fn store(token: u32, pair: u32, sum: vec2f) { out[pair] = sum; }

// Starts each token's stream as its row of the matrix.
@compute @workgroup_size(32)
fn embed(@builtin(global_invocation_id) id: vec3u) {
    if id.x < COLUMNS / 4 {
        let row = tokens[position + id.y];
        let tile = row / 2 / LANES;
        let lane = row / 2 % LANES;
        let both = transpose(columns(quad(tile, lane, id.x / DEPTH), id.x % DEPTH));
        let four = both[row % 2] * scale(tile, lane, id.x / 8)[row % 2];
        set_stream(id.y * (COLUMNS / 2) + 2 * id.x, 2 * id.x, four.xy);
        set_stream(id.y * (COLUMNS / 2) + 2 * id.x + 1, 2 * id.x + 1, four.zw);
    }
}

fn squares(token: u32, first: u32, step: u32) -> f32 {
    var sum = 0.0;
    for (var start = 0u; start < COLUMNS; start += step) {
        let value = select(0.0, measured[token * COLUMNS + start + first], start + first < COLUMNS);
        sum += value * value;
    }
    return sum;
}

var<workgroup> sums: array<vec2f, LANES * SLICES>;
var<workgroup> powers: array<f32, LANES * SLICES>;

// For one token. A group takes a tile, and each of its SLICES takes some of the blocks.
@compute @workgroup_size(LANES, SLICES)
fn multiply(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let lane = local.x;
    let slice = local.y % SLICES;
    var sum = vec2f();
    for (var round = 0u; round < BLOCKS / SLICES; round++) {
        let block = round * SLICES + slice;
        var part = vec2f();
        var words: array<vec4u, QUADS>;
        for (var i = 0u; i < QUADS; i++) { words[i] = quad(group.x, lane, block * QUADS + i); }
        for (var i = 0u; i < QUADS; i++) {
            for (var run = 0u; run < DEPTH; run++) {
                part += columns(words[i], run) * x[block * 8 + i * DEPTH + run];
            }
        }
        sum += part * scale(group.x, lane, block);
    }
    var power = 0.0;
    if NORMED == 1 { power = squares(0, slice * LANES + lane, LANES * SLICES); }
    sums[slice * LANES + lane] = sum;
    powers[slice * LANES + lane] = power;
    workgroupBarrier();
    if slice == 0 {
        for (var other = 1u; other < SLICES; other++) {
            sum += sums[other * LANES + lane];
            power += powers[other * LANES + lane];
        }
        powers[lane] = power;
    }
    if NORMED == 1 {
        workgroupBarrier();
        power = 0;
        for (var other = 0u; other < LANES; other++) { power += powers[other]; }
        sum *= inverseSqrt(power / COLUMNS + EPSILON);
    }
    if slice == 0 && group.x * LANES + lane < PAIRS { FINISH(0, group.x * LANES + lane, sum); }
}

// For many tokens, kl.ops.matmul multiplies plain matrices of REAL. Three kernels surround it.
@group(2) @binding(0) var<storage, read_write> plain: array<vec2<REAL>>;
@group(2) @binding(1) var<storage, read_write> sizes: array<f32>;

@compute @workgroup_size(64)
fn unpack(@builtin(global_invocation_id) id: vec3u) {
    if id.x < PAIRS {
        let factor = scale(id.x / LANES, id.x % LANES, id.y);
        for (var i = id.y * QUADS; i < (id.y + 1) * QUADS; i++) {
            let words = quad(id.x / LANES, id.x % LANES, i);
            for (var j = 0u; j < 4 * DEPTH; j++) {
                let both = column(words[j % 4], j / 4) * factor;
                plain[(i * 4 * DEPTH + j) * PAIRS + id.x] = vec2<REAL>(both);
            }
        }
    }
}

var<workgroup> shares: array<f32, 128>;

// Every vector is divided by its size, NORMED or not, so that its products fit float16.
@compute @workgroup_size(128)
fn shrink(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    shares[thread] = squares(group.x, thread, 128);
    workgroupBarrier();
    var power = 0.0;
    for (var other = 0u; other < 128; other++) { power += shares[other]; }
    let size = sqrt(power / COLUMNS + EPSILON);
    if thread == 0 { sizes[group.x] = select(size, 1.0, NORMED == 1); }
    for (var i = group.x * (COLUMNS / 4) + thread; i < (group.x + 1) * (COLUMNS / 4); i += 128) {
        let four = vec4<REAL>(x[i] * (1 / size));
        plain[2 * i] = four.xy;
        plain[2 * i + 1] = four.zw;
    }
}

@compute @workgroup_size(128)
fn finish(@builtin(global_invocation_id) id: vec3u) {
    if id.x < PAIRS { FINISH(id.y, id.x, vec2f(plain[id.y * PAIRS + id.x]) * sizes[id.y]); }
}

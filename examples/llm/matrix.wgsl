// How a matrix of weights lies in memory; Matrix in weights.py arranges it so.
//
// A thread works on a pair of rows, and each word holds the first row's weights in its low half and
// the second's in its high half. LANES pairs make a tile, whose threads read neighbouring memory.
// Weights of fewer than 16 BITS are integers, and each block of 32 columns has a scale.
const BLOCKS = COLUMNS / 32u;
const QUADS = BITS / 2u;  // A quad is four words, and a block has this many.
const DEPTH = 16u / BITS; // A quad holds this many runs of four columns.

#if WIDE
// A GPU is fastest where each thread loads 16 bytes at once.
@group(0) @binding(0) var<storage, read> weights: array<vec4u>;
fn quad(tile: u32, lane: u32, i: u32) -> vec4u {
    return weights[(tile * BLOCKS * QUADS + i) * LANES + lane];
}
#else
// A CPU loads one word for each of a vector's threads.
@group(0) @binding(0) var<storage, read> weights: array<u32>;
fn quad(tile: u32, lane: u32, i: u32) -> vec4u {
    let at = (tile * BLOCKS * QUADS + i) * 4 * LANES + lane;
    return vec4u(weights[at], weights[at + LANES], weights[at + 2 * LANES], weights[at + 3 * LANES]);
}
#endif

#if BITS == 16
fn scale(tile: u32, lane: u32, block: u32) -> vec2f { return vec2f(1); }
fn column(word: u32, run: u32) -> vec2f { return unpack2x16float(word); }
#else
@group(0) @binding(1) var<storage, read> scales: array<u32>;
fn scale(tile: u32, lane: u32, block: u32) -> vec2f {
    return unpack2x16float(scales[(tile * BLOCKS + block) * LANES + lane]);
}
// Converting an integer is slow. In the mantissa of the right power of two, its bits count as ones.
fn column(word: u32, run: u32) -> vec2f {
    let power = (150 - run * BITS) << 23;
    let bits = vec2u(word, word >> 16) & vec2u(((1u << BITS) - 1) << (run * BITS));
    return bitcast<vec2f>(bits | vec2u(power)) - (bitcast<f32>(power) + f32(1u << (BITS - 1)));
}
#endif

fn columns(words: vec4u, run: u32) -> mat4x2f {
    return mat4x2f(column(words.x, run), column(words.y, run),
                   column(words.z, run), column(words.w, run));
}

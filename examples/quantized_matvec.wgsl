// y = W x, where W is in GGUF's Q4_0 or Q8_0 format, byte for byte. Define BITS as 4 or 8.
//
// A block is a float16 scale and 32 small integers: 18 or 34 bytes. Two blocks are whole words, so
// the number of columns must be a multiple of 64. Launch one group for every ROWS rows.

#ifndef ROWS
#define ROWS 8
#define THREADS 64
#endif

struct Params { rows: u32, columns: u32 }
// A block's integers fill BITS words. The first block's are half a word out of step.
struct Pair { words: array<u32, 2 * BITS + 1> }

@group(0) @binding(0) var<storage, read> weights: array<Pair>;
@group(0) @binding(1) var<storage, read> x: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

// The BITS bits at `shift`, less half their range. Putting them into a float's mantissa is exact,
// and much faster on a GPU than converting an integer.
fn field(word: u32, shift: u32) -> f32 {
    let power = (150u - shift) << 23u;
    let mask = ((1u << BITS) - 1u) << shift;
    return bitcast<f32>((word & mask) | power) - (bitcast<f32>(power) + f32(1u << (BITS - 1u)));
}

fn bytes(word: u32, shift: u32) -> vec4f {
    return vec4f(field(word, shift), field(word, shift + 8u),
                 field(word >> 16u, shift), field(word >> 16u, shift + 8u));
}

#if BITS == 4
// The low halves of the bytes are the block's first 16 weights, and the high halves its last.
fn product(word: u32, low: vec4f, high: vec4f) -> f32 {
    return dot(bytes(word, 0u), low) + dot(bytes(word, 4u), high);
}
#else
fn product(word: u32, low: vec4f, high: vec4f) -> f32 {
    return dot(bytes(word ^ 0x80808080u, 0u), low);
}
#endif

var<workgroup> partial: array<array<f32, THREADS + 1>, ROWS>;

// A thread takes one word from each block of a pair, and uses its activations for ROWS rows.
@compute @workgroup_size(THREADS)
fn matvec(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let pairs = params.columns / 64u;
    let word = thread % BITS;
    var sums: array<f32, ROWS>;
    for (var pair = thread / BITS; pair < pairs; pair += THREADS / BITS) {
        let quad = pair * 16u + word;
        let inputs = array(x[quad], x[quad + 4u], x[quad + 8u], x[quad + 12u]);
        for (var row = 0u; row < ROWS; row++) {
            let index = min((group.x * ROWS + row) * pairs + pair, arrayLength(&weights) - 1u);
            let words = &weights[index].words;
            let first = ((*words)[word] >> 16u) | ((*words)[word + 1u] << 16u);
            let second = (*words)[BITS + 1u + word];
            sums[row] += unpack2x16float((*words)[0]).x * product(first, inputs[0], inputs[1]);
            sums[row] += unpack2x16float((*words)[BITS]).y * product(second, inputs[2], inputs[3]);
        }
    }

    for (var row = 0u; row < ROWS; row++) {
        partial[row][thread] = sums[row];
    }
    workgroupBarrier();
    if thread < ROWS && group.x * ROWS + thread < params.rows {
        var total = 0.0;
        for (var other = 0u; other < THREADS; other++) {
            total += partial[thread][other];
        }
        y[group.x * ROWS + thread] = total;
    }
}

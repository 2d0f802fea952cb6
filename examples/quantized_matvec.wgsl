// y = W x, where W is in GGUF's Q4_0 or Q8_0 format, byte for byte. Define BITS as 4 or 8, and
// launch one group for every 16 rows.
//
// A block is a float16 scale and 32 small integers: 18 or 34 bytes. Two blocks are whole words, so
// the number of columns must be a multiple of 64.

// The rows that a thread fetches at once. On NVIDIA's GPUs 2 is best for CUDA, and 4 for Vulkan.
#ifndef BATCH
#define BATCH 2
#endif
const ROWS = 16u;
const THREADS = 64u;

struct Params { rows: u32, columns: u32 }
// A block's integers fill BITS words. The first block's are half a word out of step.
struct Pair { words: array<u32, 2 * BITS + 1> }

@group(0) @binding(0) var<storage, read> weights: array<Pair>;
@group(0) @binding(1) var<storage, read> x: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> params: Params;

// The threads that share a pair. Each takes two words of each block.
const LANES = BITS / 2u;
struct Share { words: vec4u, first_scale: u32, second_scale: u32 }

fn load_share(pair: u32, lane: u32) -> Share {
    // Rows after the last are not stored.
    let w = &weights[min(pair, arrayLength(&weights) - 1u)].words;
    let i = 2u * lane + 1u;
    let head = (*w)[0];
    // The first block's last word ends with the second's scale. Two integers lie beside its own
    // scale, and take that place.
    let swapped = select(0u, 0xffff0000u, lane == LANES - 1u);
    let mended = ((*w)[i + 1u] & ~swapped) | (head & swapped);
    let words = vec4u((*w)[i], mended, (*w)[BITS + i], (*w)[min(BITS + i + 1u, 2u * BITS)]);
    return Share(words, head, (*w)[BITS]);
}

// The activations for the four bytes of a word. A byte of Q4_0 holds weights i and i + 16.
struct Inputs { low: vec4f, high: vec4f }

fn inputs_in_step(quad: u32) -> Inputs { return Inputs(x[quad], x[quad + 8u - BITS]); }

fn inputs_out_of_step(block: u32, word: u32) -> Inputs {
    let here = inputs_in_step(block + word);
    let next = inputs_in_step(block + (word + 1u) % BITS);
    return Inputs(vec4f(here.low.zw, next.low.xy), vec4f(here.high.zw, next.high.xy));
}

// Converting an integer is slow on a GPU, so a byte is shifted to bits 15 to 22 and masked into the
// mantissa of 256.0 or 16.0. `excess` is what those add to a word's sum, with the format's offset.
var<private> float_bits: vec2u;
#if BITS == 4
const FLOAT_BITS = vec2u(0x43800000, 0x41800000);
fn excess(inputs: Inputs) -> f32 {
    return dot(inputs.low, vec4f(256 + 8)) + dot(inputs.high, vec4f(16 + 8));
}
fn add_byte(sum: f32, shifted: u32, low: f32, high: f32) -> f32 {
    let floats = bitcast<vec2f>((vec2u(shifted) & vec2u(15u << 15u, 15u << 19u)) | float_bits);
    return fma(floats.y, high, fma(floats.x, low, sum));
}
#else
// Flipping a signed byte's top bit adds 128 to it.
const FLOAT_BITS = vec2u(0x43800000 | (128 << 15));
fn excess(inputs: Inputs) -> f32 { return dot(inputs.low, vec4f(256 + 128)); }
fn add_byte(sum: f32, shifted: u32, low: f32, high: f32) -> f32 {
    return fma(bitcast<f32>((shifted & (255u << 15u)) ^ float_bits.x), low, sum);
}
#endif

fn add_word(sum: f32, word: u32, inputs: Inputs) -> f32 {
    var total = add_byte(sum, word << 15u, inputs.low.x, inputs.high.x);
    total = add_byte(total, word << 7u, inputs.low.y, inputs.high.y);
    total = add_byte(total, word >> 1u, inputs.low.z, inputs.high.z);
    return add_byte(total, word >> 9u, inputs.low.w, inputs.high.w);
}

fn add_share(sum: f32, share: Share, inputs: array<Inputs, 4>, start: vec2f) -> f32 {
    let first = add_word(add_word(start.x, share.words.x, inputs[0]), share.words.y, inputs[1]);
    let second = add_word(add_word(start.y, share.words.z, inputs[2]), share.words.w, inputs[3]);
    return fma(unpack2x16float(share.first_scale).x, first,
               fma(unpack2x16float(share.second_scale).y, second, sum));
}

var<workgroup> partial: array<f32, ROWS * THREADS>;

@compute @workgroup_size(THREADS)
fn matvec(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    // Adding a zero that the compiler cannot see keeps these in registers. As constants they would
    // cost an instruction at each use.
    float_bits = FLOAT_BITS + params.columns % 64u;
    let pairs = params.columns / 64u;
    let lane = thread % LANES;
    let first_row = group.x * ROWS * pairs;

    for (var pair = thread / LANES; pair < pairs; pair += THREADS / LANES) {
        // A thread keeps its activations in registers for all the group's rows.
        let quad = pair * 16u;
        let word = 2u * lane;
        let inputs = array(inputs_out_of_step(quad, word), inputs_out_of_step(quad, word + 1u),
                           inputs_in_step(quad + 8u + word), inputs_in_step(quad + 9u + word));
        let start = -vec2f(excess(inputs[0]) + excess(inputs[1]),
                           excess(inputs[2]) + excess(inputs[3]));
        for (var row = 0u; row < ROWS; row += BATCH) {
            var shares: array<Share, BATCH>;
            for (var i = 0u; i < BATCH; i++) {
                shares[i] = load_share(first_row + (row + i) * pairs + pair, lane);
            }
            for (var i = 0u; i < BATCH; i++) {
                let slot = (row + i) % ROWS * THREADS + thread;
                partial[slot] = add_share(partial[slot], shares[i], inputs, start);
            }
        }
    }

    workgroupBarrier();
    if thread < ROWS && group.x * ROWS + thread < params.rows {
        var total = 0.0;
        for (var other = 0u; other < THREADS; other++) {
            // Each thread goes in its own order, so that they use different banks.
            total += partial[thread % ROWS * THREADS + (other ^ (thread % ROWS))];
        }
        y[group.x * ROWS + thread] = total;
    }
}

// Appends the best of WORDS tokens, and moves on to it. With no finite logit, that is NONE.
@group(0) @binding(0) var<storage, read> logits: array<f32>;
@group(0) @binding(1) var<storage, read_write> position: u32;
@group(0) @binding(2) var<storage, read_write> tokens: array<u32>;
@group(0) @binding(3) var<storage, read> temperature: f32;
@group(0) @binding(4) var<storage, read> seed: u32;

const NONE = 0xffffffffu;
var<workgroup> tops: array<f32, THREADS>;
var<workgroup> choices: array<u32, THREADS>;

fn hash(number: u32) -> u32 {
    let once = (number ^ (number >> 16)) * 0x85ebca6b;
    let twice = (once ^ (once >> 13)) * 0xc2b2ae35;
    return twice ^ (twice >> 16);
}

@compute @workgroup_size(THREADS)
fn choose(@builtin(local_invocation_index) thread: u32) {
    let draw = hash(hash(seed) + position);
    let heat = temperature;
    var top = -1e30;
    var choice = NONE;
    for (var start = 0u; start < WORDS; start += 8 * THREADS) {
        // Loading several at once hides the wait for memory.
        var some: array<f32, 8>;
        for (var i = 0u; i < 8; i++) {
            let token = start + i * THREADS + thread;
            some[i] = select(0.0, logits[token], token < WORDS);
        }
        for (var i = 0u; i < 8; i++) {
            let token = start + i * THREADS + thread;
            var logit = some[i];
            if heat > 0 {
                // With Gumbel's noise, the highest is a sample of the softmax.
                logit -= heat * log(-log((f32(hash(draw + token) >> 10) + 0.5) / (1 << 22)));
            }
            let better = token < WORDS && logit > top;
            top = select(top, logit, better);
            choice = select(choice, token, better);
        }
    }
    for (var half = THREADS / 2u; half > 0; half /= 2) {
        if thread >= half && thread < 2 * half {
            tops[thread] = top;
            choices[thread] = choice;
        }
        workgroupBarrier();
        if thread < half && tops[thread + half] > top {
            top = tops[thread + half];
            choice = choices[thread + half];
        }
    }
    if thread == 0 {
        position += 1;
        tokens[position] = choice;
    }
}

// A group works out one head of one token. Each of its SLICES takes runs of HEAD positions: first
// with a thread for each position, to score it, then with one for each pair of the head's numbers.
// The caches hold pairs of float16, in the order in which neighbouring threads read them.
@group(0) @binding(0) var<storage, read> position: u32;
@group(0) @binding(1) var<storage, read> queries: array<vec2f>;
@group(0) @binding(2) var<storage, read> keys: array<u32>;
@group(0) @binding(3) var<storage, read> values: array<u32>;
@group(0) @binding(4) var<storage, read_write> out: array<vec2f>;

const NOTHING = -1e30;
var<workgroup> scores: array<array<f32, HEAD>, SLICES>;
var<workgroup> shares: array<array<f32, HEAD>, SLICES>;
var<workgroup> results: array<array<vec2f, HEAD>, SLICES>;
var<workgroup> tops: array<f32, SLICES>;
var<workgroup> totals: array<f32, SLICES>;

@compute @workgroup_size(HEAD, SLICES)
fn attend(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u) {
    let lane = local.x;
    let slice = local.y % SLICES;
    let last = position + group.y;
    let query = group.y * QUERIES + group.x * HEAD;
    let key = group.x / (QUERIES / KEYS) * HEAD;
    // The softmax runs along: what is summed so far is relative to the top score so far.
    var top = NOTHING;
    var total = 0.0;
    var result = vec2f();
    for (var round = 0u; round <= last / (HEAD * SLICES); round++) {
        let start = (round * SLICES + slice) * HEAD;
        var products = vec2f();
        if start <= last {
            for (var i = 0u; i < HEAD; i++) {
                let word = keys[start * KEYS + (key + i) * HEAD + lane];
                products += queries[query + i] * unpack2x16float(word);
            }
        }
        let score = select(NOTHING, products.x + products.y, start + lane <= last);
        scores[slice][lane] = score;
        workgroupBarrier();
        let before = top;
        for (var i = 0u; i < HEAD; i++) { top = max(top, scores[slice][i]); }
        shares[slice][lane] = exp(score - top);
        workgroupBarrier();
        if start <= last {
            total *= exp(before - top);
            result *= exp(before - top);
            for (var i = 0u; i < HEAD; i++) {
                let word = values[min(start + i, last) * KEYS + key + lane];
                total += shares[slice][i];
                result += shares[slice][i] * unpack2x16float(word);
            }
        }
    }
    results[slice][lane] = result;
    if lane == 0 {
        tops[slice] = top;
        totals[slice] = total;
    }
    workgroupBarrier();
    if slice == 0 {
        for (var other = 1u; other < SLICES; other++) {
            let kept = exp(vec2f(top, tops[other]) - max(top, tops[other]));
            top = max(top, tops[other]);
            total = kept.x * total + kept.y * totals[other];
            result = kept.x * result + kept.y * results[other][lane];
        }
        out[query + lane] = result / total;
    }
}

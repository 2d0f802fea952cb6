// A group works out one head of one token. Each of its SLICES takes runs of HEAD positions: first
// with a thread for each position, to score it, then with one for each pair of the head's numbers.
// The caches hold pairs of float16 in quads, in the order in which neighbouring threads read them.
@group(0) @binding(0) var<storage, read> position: u32;
@group(0) @binding(1) var<storage, read> queries: array<vec4f>;
@group(0) @binding(2) var<storage, read> keys: array<vec4u>;
@group(0) @binding(3) var<storage, read> values: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> out: array<vec2f>;

const NOTHING = -1e30;
const QUADS = HEAD / 4u;
var<workgroup> scores: array<array<vec4f, QUADS>, SLICES>;
var<workgroup> shares: array<array<vec4f, QUADS>, SLICES>;
var<workgroup> results: array<array<vec2f, HEAD>, SLICES>;
var<workgroup> tops: array<f32, SLICES>;
var<workgroup> totals: array<f32, SLICES>;

fn unpack(two: vec2u) -> vec4f { return vec4f(unpack2x16float(two.x), unpack2x16float(two.y)); }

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
        // All the loads of a round go first, so that it waits for memory only once.
        var some_keys: array<vec4u, QUADS>;
        var some_values: array<vec4u, QUADS>;
        let first = (min(start, last / HEAD * HEAD) * KEYS + key * HEAD) / 4 + lane;
        for (var i = 0u; i < QUADS; i++) {
            some_keys[i] = keys[first + i * HEAD];
            some_values[i] = values[first + i * HEAD];
        }
        var products = vec4f();
        for (var i = 0u; i < QUADS; i++) {
            products += queries[query / 2 + 2 * i] * unpack(some_keys[i].xy);
            products += queries[query / 2 + 2 * i + 1] * unpack(some_keys[i].zw);
        }
        let score = select(NOTHING, dot(products, vec4f(1)), start + lane <= last);
        scores[slice][lane / 4][lane % 4] = score;
        workgroupBarrier();
        var best = vec4f(top);
        for (var i = 0u; i < QUADS; i++) { best = max(best, scores[slice][i]); }
        let before = top;
        top = max(max(best.x, best.y), max(best.z, best.w));
        shares[slice][lane / 4][lane % 4] = select(0.0, exp(score - top), start + lane <= last);
        workgroupBarrier();
        var sums = vec4f();
        var mixed = vec4f();
        for (var i = 0u; i < QUADS; i++) {
            let share = shares[slice][i];
            sums += share;
            mixed += share.xxyy * unpack(some_values[i].xy);
            mixed += share.zzww * unpack(some_values[i].zw);
        }
        total = total * exp(before - top) + dot(sums, vec4f(1));
        result = result * exp(before - top) + mixed.xy + mixed.zw;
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

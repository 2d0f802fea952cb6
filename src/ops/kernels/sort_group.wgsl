// sort.wgsl's entry points for groups of 128 or 256 threads. ITEMS is at least 16.
alias T = u32;
#include "group_prefix.wgsl"

// Each thread looks after this many neighbouring digits.
const DIGITS = 256u / THREADS;
const TEAMS = u32(THREADS) / 16u;

var<workgroup> seen: array<atomic<u32>, 256>;

@compute @workgroup_size(THREADS)
fn count_digits(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let start = tile.x * TILE + thread;
    var own: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        own[item] = x[start + item * THREADS];
    }
    for (var item = 0u; item < ITEMS; item++) {
        if start + item * THREADS < arrayLength(&x) {
            atomicAdd(&seen[digit_of(own[item])], 1u);
        }
    }
    workgroupBarrier();
    for (var d = 0u; d < DIGITS; d++) {
        counts[slot_of(thread * DIGITS + d, tile.x)] = atomicLoad(&seen[thread * DIGITS + d]);
    }
}

// The group ranks its elements in teams of 16 threads, each with its own stretch of the tile.
// At first this holds a word for each team and digit: how often the team has met the digit, above a
// bit for each of its threads that holds the digit now. Later it holds the sorted tile.
var<workgroup> shelf: array<atomic<u32>, TILE>;
// For each digit, from a place in the sorted tile to the place in `moved`.
var<workgroup> shifts: array<u32, 256>;

@compute @workgroup_size(THREADS)
fn scatter(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = thread % 16u;
    let team_words = thread / 16u * 256u;
    let start = tile.x * TILE + thread / 16u * (16u * ITEMS) + member;
    let first_digit = thread * DIGITS;
    var first_targets: array<u32, DIGITS>;
    for (var d = 0u; d < DIGITS; d++) {
        first_targets[d] = first_target_of(first_digit + d, tile.x);
    }

    // What pads the last tile sorts last, and so lands past the end.
    var own: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        let i = start + item * 16u;
        own[item] = select(from_key(LAST_KEY), x[i], i < arrayLength(&x));
    }

    var places: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        let word = team_words + digit_of(own[item]);
        atomicAdd(&shelf[word], 0x10000u + (1u << member));
        workgroupBarrier();
        let met = atomicLoad(&shelf[word]);
        places[item] = (met >> 16u) - countOneBits((met & 0xffffu) >> member);
        workgroupBarrier();
        atomicSub(&shelf[word], 1u << member);
    }
    workgroupBarrier();

    // For each of the thread's digits, and within that for each team.
    var before: array<u32, 16>;
    var count = 0u;
    for (var i = 0u; i < 16u; i++) {
        before[i] = count;
        count += atomicLoad(&shelf[i % TEAMS * 256u + first_digit + i / TEAMS]) >> 16u;
    }
    let before_thread = sum_before(thread, count, 0u);
    for (var d = 0u; d < DIGITS; d++) {
        shifts[first_digit + d] = first_targets[d] - (before_thread + before[d * TEAMS]);
    }
    for (var i = 0u; i < 16u; i++) {
        atomicStore(&shelf[i % TEAMS * 256u + first_digit + i / TEAMS], before_thread + before[i]);
    }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        places[item] += atomicLoad(&shelf[team_words + digit_of(own[item])]);
    }
    workgroupBarrier();

    // Sorting the tile first lets neighbouring threads write neighbouring elements.
    for (var item = 0u; item < ITEMS; item++) {
        atomicStore(&shelf[places[item]], own[item]);
    }
    workgroupBarrier();
    var targets: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        let bits = atomicLoad(&shelf[item * THREADS + thread]);
        targets[item] = shifts[digit_of(bits)] + item * THREADS + thread;
        moved[targets[item]] = bits;
    }

#ifdef INDICES
    for (var item = 0u; item < ITEMS; item++) {
        own[item] = index_of(start + item * 16u);
    }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        atomicStore(&shelf[places[item]], own[item]);
    }
    workgroupBarrier();
    for (var item = 0u; item < ITEMS; item++) {
        moved_indices[targets[item]] = atomicLoad(&shelf[item * THREADS + thread]);
    }
#endif
}

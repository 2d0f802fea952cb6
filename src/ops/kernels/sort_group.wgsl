// sort.wgsl's entry points for groups of 256 threads: one thread a digit. ITEMS is at least 16.
alias T = u32;
#include "group_prefix.wgsl"

var<workgroup> seen: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn count_digits(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let start = tile.x * TILE + thread;
    var own: array<u32, ITEMS>;
    for (var item = 0u; item < ITEMS; item++) {
        own[item] = x[start + item * 256u];
    }
    for (var item = 0u; item < ITEMS; item++) {
        if start + item * 256u < arrayLength(&x) {
            atomicAdd(&seen[digit_of(own[item])], 1u);
        }
    }
    workgroupBarrier();
    counts[slot_of(thread, tile.x)] = atomicLoad(&seen[thread]);
}

// The group ranks its elements as 16 teams of 16 threads, each with its own stretch of the tile.
// At first this holds a word for each team and digit: how often the team has met the digit, above a
// bit for each of its threads that holds the digit now. Later it holds the sorted tile.
var<workgroup> shelf: array<atomic<u32>, TILE>;
// For each digit, from a place in the sorted tile to the place in `moved`.
var<workgroup> shifts: array<u32, 256>;

@compute @workgroup_size(256)
fn scatter(@builtin(workgroup_id) tile: vec3u, @builtin(local_invocation_index) thread: u32) {
    let member = thread % 16u;
    let team_words = thread / 16u * 256u;
    let start = tile.x * TILE + thread / 16u * (16u * ITEMS) + member;
    let first_target = first_target_of(thread, tile.x);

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

    var before_team: array<u32, 16>;
    var count = 0u;
    for (var team = 0u; team < 16u; team++) {
        before_team[team] = count;
        count += atomicLoad(&shelf[team * 256u + thread]) >> 16u;
    }
    let before_digit = sum_before(thread, count, 0u);
    shifts[thread] = first_target - before_digit;
    for (var team = 0u; team < 16u; team++) {
        atomicStore(&shelf[team * 256u + thread], before_digit + before_team[team]);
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
        let bits = atomicLoad(&shelf[item * 256u + thread]);
        targets[item] = shifts[digit_of(bits)] + item * 256u + thread;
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
        moved_indices[targets[item]] = atomicLoad(&shelf[item * 256u + thread]);
    }
#endif
}

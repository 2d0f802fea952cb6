// Prefix sums of type T across a group of up to 256 threads, with no subgroup operations.

const RUNS = u32(THREADS) / 16u;

var<workgroup> thread_totals: array<T, THREADS>;
var<workgroup> run_totals: array<T, RUNS>;

// The sum of `zero` and of `value` in all the threads before this one. The whole group calls it.
fn sum_before(thread: u32, value: T, zero: T) -> T {
    // Runs of 16 threads lie across the array, so that their serial sums use different banks.
    let own = thread % 16u * RUNS + thread / 16u;
    thread_totals[own] = value;
    workgroupBarrier();
    if thread < RUNS {
        var total = zero;
        for (var i = 0u; i < 16u; i++) {
            let next = thread_totals[i * RUNS + thread];
            thread_totals[i * RUNS + thread] = total;
            total += next;
        }
        run_totals[thread] = total;
    }
    workgroupBarrier();
    var before = zero;
    for (var run = 0u; run < RUNS - 1u; run++) {
        before += select(zero, run_totals[run], run < thread / 16u);
    }
    return before + thread_totals[own];
}

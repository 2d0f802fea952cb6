// Prefix sums of type T across a group of 256 threads, with no subgroup operations.

var<workgroup> thread_totals: array<T, 256>;
var<workgroup> run_totals: array<T, 16>;

// The sum of `zero` and of `value` in all the threads before this one. The whole group calls it.
fn sum_before(thread: u32, value: T, zero: T) -> T {
    // Runs of 16 threads lie across the array, so that their serial sums use different banks.
    let own = thread % 16u * 16u + thread / 16u;
    thread_totals[own] = value;
    workgroupBarrier();
    if thread < 16u {
        var total = zero;
        for (var i = 0u; i < 16u; i++) {
            let next = thread_totals[i * 16u + thread];
            thread_totals[i * 16u + thread] = total;
            total += next;
        }
        run_totals[thread] = total;
    }
    workgroupBarrier();
    var before = zero;
    for (var run = 0u; run < 15u; run++) {
        before += select(zero, run_totals[run], run < thread / 16u);
    }
    return before + thread_totals[own];
}

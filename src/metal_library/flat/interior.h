// Runs the interior of each row by a form of the kernel that makes no comparisons of its position.
// See compiler/emit/interior.hpp.

namespace kernlet::flat {

/// The values of `count` threads, which start at `start` and rise by `step`. Each function says for
/// how many of them, from the first, it holds.
template <class T> struct Rise {
    u32 start;
    u64 step, count;

    static constexpr i64 wraps_at = T(-1) < 0 ? 1ll << 31 : 1ll << 32;

    KERNLET_INLINE u64 within(i64 distance) const {
        const u64 steps = distance <= 0 ? 0 : step == 0 ? count : (distance + step - 1) / step;
        return steps < count ? steps : count;
    }
    KERNLET_INLINE u64 until(i64 limit) const {
        return within((limit < wraps_at ? limit : wraps_at) - T(start));
    }
    KERNLET_INLINE u64 all_below(T limit) const { return until(limit); }
    KERNLET_INLINE u64 none_above(T limit) const { return until(i64(limit) + 1); }
    KERNLET_INLINE u64 all_above(T limit) const { return T(start) > limit ? until(wraps_at) : 0; }
    KERNLET_INLINE u64 none_below(T limit) const { return T(start) >= limit ? until(wraps_at) : 0; }
    KERNLET_INLINE u64 never_equal(u32 value) const { return within(u32(value - start)); }

    KERNLET_INLINE u64 one_quotient(T divisor, u32& quotient) const {
        if (T(start) < 0 || divisor <= 0) {
            return 0;
        }
        quotient = start / u32(divisor);
        return until((i64(quotient) + 1) * divisor);
    }
    /// The same, and gives the quotient times the divisor.
    KERNLET_INLINE u64 one_multiple(T divisor, u32& multiple) const {
        const u64 threads = one_quotient(divisor, multiple);
        multiple *= divisor;
        return threads;
    }
};

template <u32 values, class State, class Kernel, class Interior, class Reach>
KERNLET_INLINE void run_rows_with_interior(const Share& share, State* state, Kernel kernel,
                                           Interior interior, Reach reach) {
    each_row(share, [&](Place at, u64 end) KERNLET_ALWAYS {
        for (u64 x = at.local.x, passed_over = lanes; x < end;) {
            u32 given[values + 1] = {};
            at.local.x = x;
            if (const u64 stop = x + reach(at, end - x, given) / lanes * lanes; stop != x) {
#pragma GCC unroll 1
                for (; x < stop; x += lanes) {
                    at.local.x = x;
                    interior(at, *state, given);
                }
                passed_over = lanes;
            } else {
                run_stretch(at, x, end - x < passed_over ? end : x + passed_over, end, *state,
                            kernel);
                // Where the test keeps failing, it is made ever less often.
                passed_over *= 2;
            }
        }
    });
}

} // namespace kernlet::flat

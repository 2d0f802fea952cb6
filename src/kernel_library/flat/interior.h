// Runs the interior of each row by a form of the kernel that makes no comparisons of its position.
// See compiler/emit/interior.hpp.

namespace kernlet::flat {

/// The values of `count` threads, which start at `start` and rise by `step`.
template <class T> struct Rise {
    i64 first, last;

    KERNLET_INLINE Rise(u32 start, u64 step, u64 count)
        : first(T(start)), last(first + step * (count - 1)) {}

    KERNLET_INLINE bool wraps() const { return last != T(last); }
    KERNLET_INLINE bool all_below(T limit) const { return last < limit; }
    KERNLET_INLINE bool none_above(T limit) const { return last <= limit; }
    KERNLET_INLINE bool all_above(T limit) const { return first > limit && !wraps(); }
    KERNLET_INLINE bool none_below(T limit) const { return first >= limit && !wraps(); }
    KERNLET_INLINE bool never_equal(u32 value) const { return u32(value - first) > last - first; }
};

template <class State, class Kernel, class Interior, class Test>
KERNLET_INLINE void run_rows(const Share& share, State* state, Kernel kernel, Interior interior,
                             Test is_interior) {
    each_row(share, [&](Place at, u64 end) KERNLET_ALWAYS {
        for (u64 x = at.local.x, passed_over = lanes; x < end;) {
            // In vectors: first one, then all, and then by halves.
            u64 good = 0, bad = (end - x) / lanes + 1;
            at.local.x = x;
            for (u64 n = 1; good + 1 < bad; n = n == 1 ? bad - 1 : (good + bad) / 2) {
                if (is_interior(at, n * lanes)) {
                    good = n;
                } else {
                    bad = n;
                }
            }
#pragma GCC unroll 1
            for (const u64 stop = x + good * lanes; x < stop; x += lanes) {
                at.local.x = x;
                interior(at, ~Mask{}, *state);
            }
            // Where the test keeps failing, it is made ever less often.
            passed_over = good != 0 ? lanes : passed_over;
            run_stretch(at, x, end - x < passed_over ? end : x + passed_over, end, *state, kernel);
            passed_over *= 2;
        }
    });
}

} // namespace kernlet::flat

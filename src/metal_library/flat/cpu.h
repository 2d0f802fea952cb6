// Runs a share of a generated kernel's groups on one host thread, a vector of threads at a time.

namespace kernlet::flat {

constexpr u32 lanes = KERNLET_LANES;
constexpr u32 vectors_per_group = (group_threads + lanes - 1) / lanes;
constexpr Index3 group_shape{KERNLET_GROUP_SIZE};

using Mask = Of<i32, lanes>;

/// 0, `step`, twice that and so on.
template <class V> KERNLET_INLINE V steps(u32 step) {
    return build<V>([=](u32 lane) KERNLET_ALWAYS { return lane * step; });
}
KERNLET_INLINE Mask first_lanes(i32 count) { return steps<Mask>(1) < spread<Mask>(count); }

// Where a guard is false, an access that avoids branches goes to one of these.
alignas(64) static const u8 nothing[32] = {};
alignas(64) static thread_local u8 nowhere[32];

KERNLET_INLINE void group_fence() { asm volatile("" ::: "memory"); }
KERNLET_INLINE void device_fence() { __atomic_thread_fence(__ATOMIC_ACQ_REL); }

/// A buffer, or a value that came in its slot.
template <u32 capacity, u32 alignment> struct Argument {
    u8* start;
    u64 size;

    KERNLET_INLINE explicit Argument(const Buffer& slot)
        : start(bytes(capacity != 0 && !slot.data ? &slot + 1 : slot.data)), size(slot.size) {}
    KERNLET_INLINE u8* data() const { return start; }
    template <u64 offset, u64 stride> KERNLET_INLINE u32 length() const {
        return element_count<offset, stride>(size);
    }
};

/// For a kernel that cannot tell its groups apart: those that lie side by side run as long rows.
/// A share that has a part of such a band takes that part of its rows, to stream through memory.
/// Calls `visit` with the place of each row's first thread, and the x after its last.
template <class Visit> KERNLET_INLINE void each_row(const Share& share, Visit visit) {
    constexpr u64 rows = group_shape.y * group_shape.z;
    const Index3 groups = share.block->groups, wanted = share.block->wanted;
    for (u64 i = share.begin, last = share.end, count; i < last; i += count) {
        const Index3 group = unflatten(i, groups);
        count = groups.x - group.x < last - i ? groups.x - group.x : last - i;
        u32 row = group.x * rows / groups.x, x = group.x * rows % groups.x;
        for (u64 left = count * rows, width; left != 0; left -= width, x = 0, ++row) {
            width = groups.x - x < left ? groups.x - x : left;
            const u32 y = group.y * group_shape.y + row % group_shape.y;
            const u32 z = group.z * group_shape.z + row / group_shape.y;
            visit(Place{{}, {x * group_shape.x, y, z}, 0, groups, wanted},
                  (x + width) * group_shape.x);
        }
    }
}

/// The vectors of a row from `x` on that start before `stop`.
template <class State, class Kernel>
KERNLET_INLINE void run_stretch(Place at, u64& x, u64 stop, u64 end, State& state, Kernel kernel) {
    for (; x < stop; x += lanes) {
        at.local.x = x;
        const bool whole = group_shape.x % lanes == 0 || end - x >= lanes;
        kernel(at, first_lanes(whole ? lanes : end - x), state);
    }
}

template <class State, class Kernel>
KERNLET_INLINE void run_rows(const Share& share, State* state, Kernel kernel) {
    each_row(share, [&](const Place& at, u64 end) KERNLET_ALWAYS {
        u64 x = at.local.x;
        run_stretch(at, x, end, end, *state, kernel);
    });
}

/// Calls `visit` with the place of each group in the share.
template <class Visit> KERNLET_INLINE void each_group(const Share& share, Visit visit) {
    Place at{unflatten(share.begin, share.block->groups),
             {},
             0,
             share.block->groups,
             share.block->wanted};
    for (u64 left = share.end - share.begin; left != 0; --left, advance(at.group, at.groups)) {
        visit(at);
    }
}

template <class State, class Kernel>
KERNLET_INLINE bool run_vector(Place at, u32 vector, State& state, Kernel kernel) {
    at.index = vector * lanes;
    at.local = unflatten(at.index, group_shape);
    return kernel(at, first_lanes(group_threads % lanes == 0 ? lanes : group_threads - at.index),
                  state);
}

template <class State, class Kernel>
KERNLET_INLINE void run_groups(const Share& share, State* state, Kernel kernel) {
    each_group(share, [&](const Place& at) KERNLET_ALWAYS {
#pragma GCC unroll 1
        for (u32 vector = 0; vector < vectors_per_group; ++vector) {
            run_vector(at, vector, *state, kernel);
        }
    });
}

/// Each vector runs up to its next barrier, in turn. One that has ended holds up no other.
template <class State, class Kernel>
KERNLET_INLINE void run_groups_with_barriers(const Share& share, State* states, Kernel kernel) {
    constexpr u32 ended = ~0u;
    each_group(share, [&](const Place& at) KERNLET_ALWAYS {
        for (u32 vector = 0; vector < vectors_per_group; ++vector) {
            states[vector].resume = 0;
        }
        for (u32 running = vectors_per_group; running != 0;) {
#pragma GCC unroll 1
            for (u32 vector = 0; vector < vectors_per_group; ++vector) {
                State& state = states[vector];
                if (state.resume != ended && !run_vector(at, vector, state, kernel)) {
                    state.resume = ended;
                    --running;
                }
            }
        }
    });
}

} // namespace kernlet::flat

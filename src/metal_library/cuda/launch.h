// Runs an MSL entry as a CUDA kernel. Where a group has more threads than there are registers for,
// the back end compiles the same text again with KERNLET_BLOCK_THREADS set to that many.

namespace kernlet::execution {

/// Finds this thread in `group`. False if the group is partial and has no place for it.
KERNLET_INLINE bool locate(const Grid& grid, Index3 group, Thread& thread) {
#if KERNLET_MATRIX_LANES
    // The block is a row of whole warps, since any of a warp's threads may be among its first
    // lanes.
    const Index3 size = size_of_group(grid, group);
    const u32 index = threadIdx.x / 32 * 32 + lane();
    thread = thread_at(grid, group, size, unflatten(index, size), index);
    return index < volume(size);
#else
    const Index3 whole = group_size(grid);
    Index3 size = whole, local{threadIdx.x, threadIdx.y, threadIdx.z};
#ifdef KERNLET_GROUP_SIZE
    __builtin_assume(local.x < whole.x);
    __builtin_assume(local.y < whole.y);
    __builtin_assume(local.z < whole.z);
#endif
    const u32 index = local.x + whole.x * (local.y + whole.y * local.z);
    bool present = true;
    if (__builtin_expect(group.x >= grid.whole_columns, false) &&
        (group.x == grid.partial.x || group.y == grid.partial.y || group.z == grid.partial.z)) {
        // Metal numbers the threads of a partial group without gaps, and cuts SIMD groups from
        // that.
        size = size_of_group(grid, group);
        present = index < volume(size);
        local = unflatten(index, size);
    }
    thread = thread_at(grid, group, size, local, index);
    return present;
#endif
}

#if KERNLET_AMBIENT_THREAD
// Every thread stores the same here before it starts.
__shared__ Grid ambient_grid;
__shared__ Index3 ambient_group;

KERNLET_INLINE Thread current_thread() {
    Thread thread;
    locate(ambient_grid, ambient_group, thread);
    return thread;
}
#endif

struct Launcher {
    template <class Entry, class... Arguments>
    static KERNLET_INLINE void run_group(const Grid& grid, Index3 group,
                                         const Arguments&... arguments) {
#if KERNLET_AMBIENT_THREAD
        ambient_grid = grid;
        ambient_group = group;
#endif
        Thread thread;
        if (locate(grid, group, thread)) {
            Entry::run(thread, arguments...);
        }
    }

    template <class Entry, class... Arguments>
    static KERNLET_INLINE void run(const Grid& block, Unused, const Arguments&... arguments) {
        constexpr bool meet = KERNLET_BARRIERS || KERNLET_SIMD || KERNLET_AMBIENT_THREAD;
        Grid grid = block;
        KERNLET_EACH_GROUP(block, meet, grid.groups = groups,
                           run_group<Entry>(grid, group, arguments...))
    }
};

template <class... Slot> constexpr u32 count_of(Slots<Slot...>) { return sizeof...(Slot); }

template <class Entry> struct alignas(Grid) Block {
    u8 bytes[slot_offset<Entry, count_of(typename Entry::Slots())>];
};

constexpr u32 product(u32 x, u32 y, u32 z) { return x * y * z; }

/// What the host must know to shape a block.
struct BlockNeeds {
    u64 whole_warps = KERNLET_MATRIX_LANES;
};

} // namespace kernlet::execution

#define KERNLET_WARPS_FOR(threads) __launch_bounds__(((threads) + 31) / 32 * 32)
#if defined(KERNLET_GROUP_SIZE)
#define KERNLET_BOUNDS KERNLET_WARPS_FOR(kernlet::execution::product(KERNLET_GROUP_SIZE))
#elif defined(KERNLET_GRID_LOOP)
#define KERNLET_BOUNDS KERNLET_WARPS_FOR(KERNLET_GRID_LOOP)
#elif defined(KERNLET_BLOCK_THREADS)
#define KERNLET_BOUNDS KERNLET_WARPS_FOR(KERNLET_BLOCK_THREADS)
#elif defined(KERNLET_MAX_GROUP_THREADS) && KERNLET_MAX_GROUP_THREADS <= 1024
#define KERNLET_BOUNDS KERNLET_WARPS_FOR(KERNLET_MAX_GROUP_THREADS)
#else
#define KERNLET_BOUNDS
#endif

#define KERNLET_ENTRY(Entry)                                                                       \
    KERNLET_EXPORT_TABLE(kernlet_block, kernlet::execution::BlockNeeds{})                          \
    KERNLET_SLOT_TABLE(Entry)                                                                      \
    extern "C" __global__ void KERNLET_BOUNDS kernlet_main(                                        \
        const __grid_constant__ kernlet::execution::Block<Entry> block) {                          \
        namespace ex = kernlet::execution;                                                         \
        ex::take_over((const ex::Grid&)block);                                                     \
        ex::Unpack<Entry, ex::Launcher>::call((const ex::Grid&)block, ex::group_memory,            \
                                              ex::Unused());                                       \
    }

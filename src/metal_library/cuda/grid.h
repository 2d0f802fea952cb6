// What every MSL kernel on cuda does before its own code.
//
// As a rule a block is a group. Where the grid is too large for that, or only the device knows it,
// the back end compiles the same text again with
// KERNLET_GRID_LOOP set to the most threads in a group. Then each block runs many groups.

namespace kernlet::execution {

/// Lets the next launch start, and waits for the last to end. It comes before any access to memory.
/// In a large launch it would slow each short block by a third.
KERNLET_INLINE void take_over(const Grid& grid) {
#if __CUDA_ARCH__ >= 900
    if (grid.overlap) {
        asm volatile("griddepcontrol.launch_dependents; griddepcontrol.wait;" ::: "memory");
    }
#endif
}

} // namespace kernlet::execution

// KERNLET_EACH_GROUP(grid, meet, statement) runs the statement with the Index3s `group` and
// `groups` for each group of this block. `meet` says whether its threads ever wait for each other.
#ifndef KERNLET_GRID_LOOP
#define KERNLET_EACH_GROUP(grid, meet, ...)                                                        \
    const Index3 group{blockIdx.x, blockIdx.y, blockIdx.z}, groups = grid.groups;                  \
    __VA_ARGS__;
#else
#define KERNLET_EACH_GROUP(grid, meet, ...)                                                        \
    const Index3 groups = grid.indirect ? *(const Index3*)grid.indirect : grid.groups;             \
    const u64 rows = u64(groups.y) * groups.z;                                                     \
    const u64 count = __umul64hi(rows, groups.x) != 0 ? ~0ull : rows * groups.x;                   \
    for (u64 i = blockIdx.x; i < count; i += gridDim.x) {                                          \
        const Index3 group = rows == 1 ? Index3{u32(i), 0, 0} : unflatten(i, groups);              \
        __VA_ARGS__;                                                                               \
        /* A thread that has ended attends the others' barriers until they have ended too. */      \
        while (meet && counting_barrier(false)) {                                                  \
        }                                                                                          \
    }
#endif

// The built-in values, under the names of their attributes.

namespace __kl::built_in {

KERNLET_INLINE uint threads_per_grid(int axis) { return intrinsic::grid_size(axis); }
KERNLET_INLINE uint grid_size(int axis) { return threads_per_grid(axis); }
KERNLET_INLINE uint grid_origin(int) { return 0; }
KERNLET_INLINE uint threadgroups_per_grid(int axis) { return intrinsic::group_count(axis); }
KERNLET_INLINE uint threadgroup_position_in_grid(int axis) { return intrinsic::group_id(axis); }
KERNLET_INLINE uint dispatch_threads_per_threadgroup(int axis) {
    return intrinsic::group_size(axis);
}

KERNLET_INLINE uint threads_per_threadgroup(int axis) {
    const uint whole = intrinsic::group_size(axis);
    return intrinsic::is_partial(axis)
               ? intrinsic::least(whole, threads_per_grid(axis) - whole * intrinsic::group_id(axis),
                                  false)
               : whole;
}

KERNLET_INLINE uint volume(uint size(int)) { return size(0) * size(1) * size(2); }

/// Tensor cores deal out the elements of a matrix to other lanes than Apple's GPUs do, and kernels
/// rely on Apple's order. The two differ by a rotation of three bits of the lane's number. So the
/// lanes are renumbered, and no element has to move.
KERNLET_INLINE uint thread_index_in_threadgroup() {
    const uint own = intrinsic::local_index();
    return intrinsic::has_tensor_cores() ? (own & ~14u) | (own & 12) >> 1 | (own & 2) << 2 : own;
}

/// Whether a thread's position follows from its index, and not from the device's ids. The threads
/// of a partial group have no gaps between them.
KERNLET_INLINE bool is_rearranged() {
    return intrinsic::has_one_row() ||
           (intrinsic::is_partial(0) && intrinsic::group_size(1) * intrinsic::group_size(2) > 1) ||
           (intrinsic::is_partial(1) && intrinsic::group_size(2) > 1);
}

KERNLET_INLINE uint thread_position_in_threadgroup(int axis) {
    if (!is_rearranged()) {
        return intrinsic::local_id(axis);
    }
    uint rest = thread_index_in_threadgroup();
    rest /= axis > 0 ? threads_per_threadgroup(0) : 1;
    rest /= axis > 1 ? threads_per_threadgroup(1) : 1;
    return axis == 2 ? rest : rest % threads_per_threadgroup(axis);
}

KERNLET_INLINE uint thread_position_in_grid(int axis) {
    return is_rearranged() ? intrinsic::group_id(axis) * intrinsic::group_size(axis) +
                                 thread_position_in_threadgroup(axis)
                           : intrinsic::global_id(axis);
}

/// Whether the launch has asked for this thread.
KERNLET_INLINE bool is_wanted() {
    const bool has_spare =
        intrinsic::is_partial(0) || intrinsic::is_partial(1) || intrinsic::is_partial(2) ||
        (intrinsic::has_tensor_cores() && volume(intrinsic::group_size) % 32 != 0);
    return !has_spare || thread_index_in_threadgroup() < volume(threads_per_threadgroup);
}

#define KERNLET_RUNS(name, width)                                                                  \
    KERNLET_INLINE uint thread_index_in_##name() { return thread_index_in_threadgroup() % width; } \
    KERNLET_INLINE uint name##_index_in_threadgroup() {                                            \
        return thread_index_in_threadgroup() / width;                                              \
    }                                                                                              \
    KERNLET_INLINE uint name##s_per_threadgroup() {                                                \
        return (volume(threads_per_threadgroup) + width - 1) / width;                              \
    }                                                                                              \
    KERNLET_INLINE uint dispatch_##name##s_per_threadgroup() {                                     \
        return (volume(intrinsic::group_size) + width - 1) / width;                                \
    }
KERNLET_RUNS(simdgroup, 32)
KERNLET_RUNS(quadgroup, 4)

KERNLET_INLINE uint threads_per_simdgroup() { return 32; }
KERNLET_INLINE uint thread_execution_width() { return 32; }

} // namespace __kl::built_in

// Barriers and fences.

namespace metal {

enum class mem_flags {
    mem_none = 0,
    mem_device = 1,
    mem_threadgroup = 2,
    mem_texture = 4,
    mem_threadgroup_imageblock = 8,
    mem_object_data = 16,
};

constexpr mem_flags operator|(mem_flags a, mem_flags b) { return mem_flags(int(a) | int(b)); }
constexpr mem_flags operator&(mem_flags a, mem_flags b) { return mem_flags(int(a) & int(b)); }

enum memory_order {
    memory_order_relaxed = 0,
    memory_order_acquire = 2,
    memory_order_release = 3,
    memory_order_acq_rel = 4,
    memory_order_seq_cst = 5,
};

enum thread_scope {
    thread_scope_thread,
    thread_scope_simdgroup,
    thread_scope_threadgroup,
    thread_scope_device,
};

KERNLET_INLINE void threadgroup_barrier(mem_flags flags) {
    __kl::intrinsic::group_barrier(int(flags));
}
KERNLET_INLINE void simdgroup_barrier(mem_flags flags) {
    __kl::intrinsic::lane_barrier(int(flags));
}

KERNLET_INLINE void atomic_thread_fence(mem_flags, memory_order order,
                                        thread_scope scope = thread_scope_device) {
    if (order != memory_order_relaxed && scope != thread_scope_thread) {
        __kl::intrinsic::fence();
    }
}

} // namespace metal
